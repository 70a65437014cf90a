#ifndef POLYLOOM_PASSES_GPU_PARALLELIZE_LOOPS_H_
#define POLYLOOM_PASSES_GPU_PARALLELIZE_LOOPS_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Rewrites each run of top-level loops as maps, as far as isl proves their
// iterations independent, and loops around or inside those. The outer ones,
// such as time steps and wavefronts, will run on the host, and the inner ones
// in a thread. A run that isl cannot handle stays as it is, and
// `options.refused` is told why.
void ParallelizeLoops(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PARALLELIZE_LOOPS_H_
