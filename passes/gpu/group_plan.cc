#include "passes/gpu/group_plan.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "passes/append.h"
#include "passes/gpu/band.h"
#include "passes/gpu/terms.h"
#include "passes/polyhedral/check_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/support/status.h"

namespace polyloom::gpu {
namespace {

Dimension DimensionOf(const PlannedLoop& loop, const Dimensions& dimensions) {
  return *std::ranges::find(dimensions, *loop.value.AsSymbol(),
                            &Dimension::iterator);
}

// A kernel also merges into those results of a reduction that have no terms.
absl::StatusOr<std::vector<Nest>> AsKernelRunsThem(const Sdfg& sdfg,
                                                   std::vector<Nest> nests) {
  for (Nest& nest : nests) {
    if (!nest.IsReduction() || !SkipsTerms(nest)) continue;
    if (MayReadResults(sdfg, nest)) {
      return Invalid("it may read results without terms in ",
                     sdfg[nest.tasklet.output.container].name);
    }
    nest.tasklet.output = ResultOf(sdfg, nest);
  }
  return nests;
}

}  // namespace

LoopPlan PlanRows(const Sdfg& sdfg, const Group& group, Schedule of_rows,
                  Division divide) {
  Dimensions rows = group.shared;
  SortForThreads(sdfg, group.nests[Largest(group.nests)].tasklet, rows);
  LoopPlan plan{.loops = LoopsOver(rows, "row", of_rows)};
  for (const Nest& nest : group.nests) {
    LoopPlan own = LoopPlan::Run(plan.children.size());
    own.loops = divide(nest);
    Dimensions serial = Without(nest.dimensions, rows);
    for (const PlannedLoop& loop : own.loops) {
      std::erase(serial, DimensionOf(loop, nest.dimensions));
    }
    Append(own.loops, LoopsOver(serial, "step", Schedule::kSequential));
    plan.children.push_back(std::move(own));
  }
  return plan;
}

absl::StatusOr<Group> FollowPlan(const Sdfg& sdfg, const Group& group,
                                 const LoopPlan& plan, FloatMode float_mode) {
  ASSIGN_OR_RETURN(const std::vector<Nest> nests,
                   AsKernelRunsThem(sdfg, group.nests));
  RETURN_IF_ERROR(CheckPlan(sdfg, nests, plan, float_mode));
  Group planned{.scratch = group.scratch};
  for (const PlannedLoop& loop : plan.loops) {
    planned.shared.push_back(DimensionOf(loop, group.shared));
  }
  for (const LoopPlan& own : plan.children) {
    Nest& nest = planned.nests.emplace_back(group.nests[*own.nest]);
    const Dimensions all = std::exchange(nest.dimensions, planned.shared);
    for (const PlannedLoop& loop : own.loops) {
      nest.dimensions.emplace_back(DimensionOf(loop, all)).schedule =
          loop.schedule;
    }
  }
  return planned;
}

}  // namespace polyloom::gpu
