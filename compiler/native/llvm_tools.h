#ifndef POLYLOOM_COMPILER_NATIVE_LLVM_TOOLS_H_
#define POLYLOOM_COMPILER_NATIVE_LLVM_TOOLS_H_

#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace polyloom {

// Clang and lld. They live in libpolyloom_llvm.so, which is loaded on first
// use: linked into a program, LLVM takes 48 MB of memory and 20 ms before
// main(), even if that only runs a library compiled earlier.
//
// Both functions are thread-safe, and their errors hold the diagnostics.
struct LlvmTools {
  // Compiles C to the bytes of a position-independent object, reading no file.
  // `flags` are those of `clang -cc1`, with a -triple of x86-64 or AArch64.
  // It fails soon after `stop` asks it to.
  absl::StatusOr<std::string> (*compile)(std::string_view c_source,
                                         absl::Span<const std::string> flags,
                                         const std::stop_token& stop);

  // Links `inputs`, the bytes of objects and shared libraries, to the bytes of
  // a shared library. `flags` are those of `ld.lld`.
  absl::StatusOr<std::string> (*link)(absl::Span<const std::string_view> inputs,
                                      absl::Span<const std::string> flags);
};

// Loads libpolyloom_llvm.so, for good, from the program's run path.
absl::StatusOr<LlvmTools> LoadLlvmTools();

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_LLVM_TOOLS_H_
