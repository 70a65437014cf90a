#ifndef POLYLOOM_PASSES_GPU_PREFETCH_WEIGHTS_H_
#define POLYLOOM_PASSES_GPU_PREFETCH_WEIGHTS_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Where a kernel may start while the one before it ends, it has time to fetch
// what no kernel writes. This gives it a first step, in which each block asks
// the L2 cache for an even share of each constant or input that the kernel
// reads in full. All blocks use that one cache, so the share need not be the
// block's own.
void PrefetchWeights(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PREFETCH_WEIGHTS_H_
