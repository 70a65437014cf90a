#include "frontends/c/syntax/parse.h"

#include <dlfcn.h>

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace polyloom::c_frontend {

absl::StatusOr<std::unique_ptr<File>> Parse(
    const std::string& path, absl::Span<const std::string> flags,
    absl::Span<const SourceLocation> doubtful) {
  void* library = dlopen("libpolyloom_clang.so", RTLD_LAZY | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "kPolyloomParse") : nullptr;
  if (entry == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot load Clang: ", dlerror()));
  }
  return (*static_cast<decltype(&Parse)*>(entry))(path, flags, doubtful);
}

}  // namespace polyloom::c_frontend
