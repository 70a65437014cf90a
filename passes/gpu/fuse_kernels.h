#ifndef POLYLOOM_PASSES_GPU_FUSE_KERNELS_H_
#define POLYLOOM_PASSES_GPU_FUSE_KERNELS_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Gives a reduction two stages if it has too few results to fill the device and
// too many terms for one block each, and its order may change.
void SplitLongReductions(Sdfg& sdfg, const Options& options);

// Makes one kernel of each fusion group of the nests on the host level, with a
// thread, a warp or a block for each row. Nests that are tiny share a kernel
// whatever their shapes, to save the launches. Each kernel follows a plan that
// isl has checked.
void FuseKernels(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_FUSE_KERNELS_H_
