#ifndef POLYLOOM_COMPILER_NATIVE_BUILD_LIBRARY_H_
#define POLYLOOM_COMPILER_NATIVE_BUILD_LIBRARY_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/native/host_cpu.h"

namespace polyloom {

struct NativeOptions {
  // The CPU to tune for, such as "znver3", "x86-64-v3" or "neoverse-n1".
  std::string cpu{kNativeCpu};

  // The features that the code may use, with those that they imply. If empty,
  // CpuFeatures(cpu).
  std::vector<std::string> features;

  // From 0 to 3, as in -O2.
  int optimization_level = 2;
};

// Builds C17 with GNU extensions into the bytes of a shared library, in this
// process and without a compiler or headers on the machine. Equal arguments
// give equal bytes. Thread-safe.
//
// The source may include <stdbool.h>, <stddef.h> and <stdint.h>, and declares
// the functions that it calls in libc and libm. Any other undefined symbol that
// is not weak is an error, those of libgcc included.
//
// Floating point is IEEE, except that math functions need not set errno and a
// multiply-add within one expression is contracted, unless the source says
// `#pragma STDC FP_CONTRACT OFF`.
//
// The library needs nothing but glibc.
absl::StatusOr<std::string> BuildSharedLibrary(
    std::string_view c_source, const NativeOptions& options = {});

// The same for several translation units, which are compiled side by side.
absl::StatusOr<std::string> BuildFromUnits(absl::Span<const std::string> units,
                                           const NativeOptions& options = {});

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_BUILD_LIBRARY_H_
