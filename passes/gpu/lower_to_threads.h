#ifndef POLYLOOM_PASSES_GPU_LOWER_TO_THREADS_H_
#define POLYLOOM_PASSES_GPU_LOWER_TO_THREADS_H_

#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Rewrites a valid graph into what one thread runs, so that the result is only
// fit for printing:
//
// - a map has only grid dimensions, only warp and thread ones, or neither;
// - a per-thread local in a kernel is the thread's own slice, but in a copy
//   from that of another lane;
// - bulk copies are the work of one thread of a further warp;
// - a fault is raised by storing `true`, which any number of threads may do;
// - vector maps are as after StageVectorAccesses.
void LowerToThreads(Sdfg& sdfg);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_LOWER_TO_THREADS_H_
