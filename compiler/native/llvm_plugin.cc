// The entry point of libpolyloom_llvm.so; see llvm_tools.h.

#include <mutex>
#include <shared_mutex>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/native/compile_object.h"
#include "compiler/native/link_library.h"
#include "compiler/native/llvm_tools.h"

namespace polyloom {
namespace {

// Compilations can share LLVM, but lld resets its global state.
constinit std::shared_mutex llvm_mutex;

absl::StatusOr<std::string> Compile(std::string_view c_source,
                                    absl::Span<const std::string> flags,
                                    const std::stop_token& stop) {
  const std::shared_lock lock(llvm_mutex);
  return CompileObject(c_source, flags, stop);
}

absl::StatusOr<std::string> Link(absl::Span<const std::string_view> inputs,
                                 absl::Span<const std::string> flags) {
  const std::scoped_lock lock(llvm_mutex);
  return LinkLibrary(inputs, flags);
}

}  // namespace

extern "C" const LlvmTools kPolyloomLlvmTools = {Compile, Link};

}  // namespace polyloom
