#ifndef POLYLOOM_CODEGEN_CUDA_TENSOR_CORES_H_
#define POLYLOOM_CODEGEN_CUDA_TENSOR_CORES_H_

#include <cstdint>
#include <vector>

#include "codegen/c/function.h"
#include "sdfg/node.h"

namespace polyloom::cuda {

// Prints a kernel's matrix instructions: see targets/gpu_instructions.h.
class TensorCores {
 public:
  explicit TensorCores(c::Function& function) : function_(function) {}

  // A map that all lanes of a warp run together. `thread` numbers the threads
  // of the block.
  void PrintProduct(const Map& map, const Symbol& thread,
                    const Bindings& bindings);
  // Until no more than `running` products of the warp's group are under way.
  void PrintWait(int64_t running);

 private:
  c::Function& function_;
  std::vector<ContainerId> running_sums_;
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_TENSOR_CORES_H_
