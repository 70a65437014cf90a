#ifndef POLYLOOM_PASSES_GPU_MAP_TO_THREADS_H_
#define POLYLOOM_PASSES_GPU_MAP_TO_THREADS_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Takes a graph that was mapped before back to plain maps, which mean the same.
// Nothing checks that it kept the rules of kernels, so it is mapped afresh.
void ClearMapping(Sdfg& sdfg);

// Makes kernels of all that is still on the host level, other than lets,
// library calls, and the loops and branches around kernels. It works on any
// graph, and keeps the order of every reduction.
//
// The dimensions of a map along which no two iterations update one element get
// a thread for each point. All else runs in one thread, and `options.refused`
// is told where that is much work.
void MapToThreads(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_MAP_TO_THREADS_H_
