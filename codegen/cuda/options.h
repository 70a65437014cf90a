#ifndef POLYLOOM_CODEGEN_CUDA_OPTIONS_H_
#define POLYLOOM_CODEGEN_CUDA_OPTIONS_H_

#include <cstdint>
#include <limits>
#include <string>

namespace polyloom::cuda {

struct Options {
  // Kernels and a library's functions are named after it, as far as C allows.
  std::string name = "model";
  std::string metadata;
  // Keeps the order and the rounding of floating-point operations.
  bool strict = false;
  // The compute capability, as in 90 for sm_90.
  int architecture = 80;
  // Whether, from sm_90 on, a kernel starts while the one before it ends.
  bool starts_early = false;
  // The blocks of one grid.
  int64_t most_blocks = std::numeric_limits<int32_t>::max();
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_OPTIONS_H_
