#ifndef POLYLOOM_PASSES_POLYHEDRAL_CHECK_PLAN_H_
#define POLYLOOM_PASSES_POLYHEDRAL_CHECK_PLAN_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The check of ApplyPlan(), for a caller that writes the loops itself. It
// fails, saying why, unless isl proves that `plan` runs every point of `nests`
// once and respects every dependence. The nests are maps, so the points of one
// meet only in its reduction, even where isl cannot see into its subscripts.
//
// A loop of the grid, of warps or of threads may carry no dependence. One of
// Schedule::kVector may carry a reduction that `float_mode` lets it reorder,
// and so stands for any workers that merge their partial results.
absl::Status CheckPlan(const Sdfg& sdfg, absl::Span<const Nest> nests,
                       const LoopPlan& plan, FloatMode float_mode);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_CHECK_PLAN_H_
