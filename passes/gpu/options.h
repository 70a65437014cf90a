#ifndef POLYLOOM_PASSES_GPU_OPTIONS_H_
#define POLYLOOM_PASSES_GPU_OPTIONS_H_

#include <cstdint>

#include "passes/choices.h"
#include "passes/float_mode.h"
#include "passes/remarks.h"
#include "targets/cpu.h"
#include "targets/gpu.h"

namespace polyloom::gpu {

// A warp is like a vector of 32 floats: the analyses that find what is
// contiguous for a CPU find what coalesces for this target.
inline constexpr Target kWarpAsVector{.vector_bytes = 4 * kWarpSize};

// Computing a short formula again at this many points costs less than a kernel
// that stores it.
inline constexpr int64_t kPointsOfALaunch = int64_t{1} << 20;

struct Options {
  GpuTarget target;
  FloatMode float_mode = FloatMode::kRelaxed;
  Remarks remarks;
  Chooser chooser;
  // Whether instructions that no hardware has confirmed may be a default. If
  // not, they are only candidates, behind a plain kernel.
  bool trusts_unconfirmed = false;
};

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_OPTIONS_H_
