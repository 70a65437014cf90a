#ifndef POLYLOOM_PASSES_CONTRACTION_TILED_CONTRACTION_H_
#define POLYLOOM_PASSES_CONTRACTION_TILED_CONTRACTION_H_

#include <optional>

#include "absl/status/statusor.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/tiling.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Rewrites `contraction` as nests that pack, accumulate and store as `tiling`
// says, and has isl check and generate their plan. Without `ends`, it is for
// one thread and updates its results in memory.
absl::StatusOr<Body> ApplyTiling(Sdfg& sdfg, Contraction contraction,
                                 std::optional<Ends> ends, const Tiling& tiling,
                                 const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_TILED_CONTRACTION_H_
