#ifndef POLYLOOM_COMPILER_CUDA_NVRTC_H_
#define POLYLOOM_COMPILER_CUDA_NVRTC_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "codegen/cuda/image.h"

namespace polyloom {

// Compiles CUDA C++ without includes for an `architecture` such as "sm_80",
// which needs no GPU. NVRTC 13 or 12 is loaded on demand: from where the system
// looks for libraries, or else from the toolkit at $CUDA_HOME, $CUDA_PATH or
// /usr/local/cuda. Every error has the code kUnavailable. Thread-safe.
absl::StatusOr<cuda::Image> CompileKernels(const std::string& source,
                                           std::string_view architecture);

// Of the NVRTC that does so, as in 13000, or 0 if there is none.
int NvrtcVersion();

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CUDA_NVRTC_H_
