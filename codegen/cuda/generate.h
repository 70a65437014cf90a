#ifndef POLYLOOM_CODEGEN_CUDA_GENERATE_H_
#define POLYLOOM_CODEGEN_CUDA_GENERATE_H_

#include <string>

#include "absl/status/statusor.h"
#include "codegen/cuda/image.h"
#include "codegen/cuda/options.h"
#include "codegen/library/source.h"
#include "sdfg/sdfg.h"

namespace polyloom::cuda {

// A library, in the two forms in which it can be built.
struct Generated {
  // Its source is one .cu file, for nvcc.
  library::Source library;
  // The two halves of that file: the kernels for NVRTC, and the rest.
  std::string device;
  std::string host;
  // Equal for graphs whose kernels differ only in names.
  std::string anonymous_device;
  std::string architecture;  // Of `device`, as in "sm_90a".

  // Self-contained GNU C17, given what `device` has been compiled to.
  std::string WithImage(const Image& image) const;
};

// Prints a graph that has been mapped to a GPU and lowered to its threads.
// Fails if a temporary has no place in the arena, or a kernel is beyond the
// GPU's limits.
absl::StatusOr<Generated> Generate(const Sdfg& sdfg,
                                   const Options& options = {});

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_GENERATE_H_
