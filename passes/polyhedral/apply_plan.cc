#include "passes/polyhedral/apply_plan.h"

#include "passes/polyhedral/generate_loops.h"
#include "passes/polyhedral/isl_context.h"
#include "passes/polyhedral/schedule_tree.h"

namespace polyloom {

absl::StatusOr<Body> ApplyPlan(Sdfg& sdfg, absl::Span<const Nest> nests,
                               const LoopPlan& plan,
                               absl::Span<const ContainerId> scratch,
                               FloatMode float_mode, const Remarks& remarks) {
  return WithIsl([&](IslContext& isl) -> absl::StatusOr<Body> {
    ASSIGN_OR_RETURN(const ScheduleTree tree,
                     CheckPlan(isl, sdfg, nests, plan, scratch, float_mode));
    return GenerateLoops(isl, sdfg, nests, tree, remarks);
  });
}

}  // namespace polyloom
