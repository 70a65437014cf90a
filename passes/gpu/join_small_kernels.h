#ifndef POLYLOOM_PASSES_GPU_JOIN_SMALL_KERNELS_H_
#define POLYLOOM_PASSES_GPU_JOIN_SMALL_KERNELS_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Lets one block run neighbouring kernels that depend on each other, and the
// host's loops around such, if each is so small that it takes less time than a
// launch. PlaceBarriers() then keeps their order.
void JoinSmallKernels(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_JOIN_SMALL_KERNELS_H_
