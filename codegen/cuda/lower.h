#ifndef POLYLOOM_CODEGEN_CUDA_LOWER_H_
#define POLYLOOM_CODEGEN_CUDA_LOWER_H_

#include "sdfg/sdfg.h"

namespace polyloom::cuda {

// Whether `node` is a map over a grid.
bool IsKernel(const Node& node);
// Whether `node` is a map over the threads of a block.
bool IsThreadMap(const Node& node);
// Whether no other thread sees `container`.
bool IsPrivate(const Container& container);

// Rewrites a valid graph into what one thread runs, so that the result is only
// fit for printing:
//
// - a map has only grid dimensions, only warp and thread ones, or neither;
// - a per-thread local in a kernel is the thread's own slice;
// - a fault is raised by storing `true`, which any number of threads may do;
// - vector maps are as after StageVectorAccesses.
void Lower(Sdfg& sdfg);

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_LOWER_H_
