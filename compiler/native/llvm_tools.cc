#include "compiler/native/llvm_tools.h"

#include <dlfcn.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace polyloom {

absl::StatusOr<LlvmTools> LoadLlvmTools() {
  void* library = dlopen("libpolyloom_llvm.so", RTLD_LAZY | RTLD_LOCAL);
  void* tools = library ? dlsym(library, "kPolyloomLlvmTools") : nullptr;
  if (tools == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot load Clang and lld: ", dlerror()));
  }
  return *static_cast<const LlvmTools*>(tools);
}

}  // namespace polyloom
