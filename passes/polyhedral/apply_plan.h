#ifndef POLYLOOM_PASSES_POLYHEDRAL_APPLY_PLAN_H_
#define POLYLOOM_PASSES_POLYHEDRAL_APPLY_PLAN_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Returns nodes that do what `nests` do one after the other, in the order of
// `plan`. It fails, saying why, unless isl proves that the plan runs every
// point once and respects every dependence.
//
// `scratch` are temporaries that nothing outside `nests` uses. Each moves as
// far into the loops as its dependences allow, and becomes a local without the
// dimensions that are fixed there. These locals are all that it adds to `sdfg`.
// One that has the role of a local already becomes one whatever its size, or
// else the plan fails.
//
// It tells `remarks` which nests got threads, vectors and loops in common.
absl::StatusOr<Body> ApplyPlan(Sdfg& sdfg, absl::Span<const Nest> nests,
                               const LoopPlan& plan,
                               absl::Span<const ContainerId> scratch,
                               FloatMode float_mode,
                               const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_APPLY_PLAN_H_
