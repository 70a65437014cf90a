#include "passes/polyhedral/check_plan.h"

#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"
#include "passes/polyhedral/schedule_tree.h"

namespace polyloom {

absl::Status CheckPlan(const Sdfg& sdfg, absl::Span<const Nest> nests,
                       const LoopPlan& plan, FloatMode float_mode) {
  return WithIsl([&](IslContext& isl) {
    return CheckPlan(isl, sdfg, nests, plan, {}, float_mode, Promise::kOfMaps)
        .status();
  });
}

}  // namespace polyloom
