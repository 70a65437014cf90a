#ifndef POLYLOOM_CODEGEN_CUDA_KERNEL_H_
#define POLYLOOM_CODEGEN_CUDA_KERNEL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "codegen/c/function.h"
#include "sdfg/node.h"
#include "targets/tensor_map.h"

namespace polyloom::cuda {

// Whether `node` is a map over a grid.
bool IsKernel(const Node& node);
// Whether `node` is a map over the threads of a block.
bool IsThreadMap(const Node& node);
// Whether no other thread sees `container`.
bool IsPrivate(const Container& container);

// What a launch needs, and what the hardware limits.
struct KernelShape {
  SymInt blocks = 1;
  int64_t threads = 1;
  int64_t shared_bytes = 0;  // Of each block.
  int64_t local_bytes = 0;   // Of each thread.
  // If so, one block for each multiprocessor goes through all of `blocks`, and
  // its loader runs ahead into the next.
  bool has_loader = false;
  // Whether it has instructions that later GPUs lack.
  bool is_specific = false;
};

// `node` is of a lowered graph. Unless it is a kernel, one thread runs it.
KernelShape ShapeOf(const Sdfg& sdfg, const Node& node);

struct PrintedKernel {
  std::string text;
  std::vector<TensorMap> tensor_maps;
};

// Prints the parameters and the body of a __global__ function that runs `node`.
// The parameters are the tensor maps, the function's free containers, and then
// its free symbols. If there may be more than `most_blocks` blocks, the grid
// goes through them.
PrintedKernel PrintKernel(c::Function& function, const Node& node,
                          int64_t most_blocks);

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_KERNEL_H_
