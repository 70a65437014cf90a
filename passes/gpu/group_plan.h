#ifndef POLYLOOM_PASSES_GPU_GROUP_PLAN_H_
#define POLYLOOM_PASSES_GPU_GROUP_PLAN_H_

// The plan of a group's kernel: loops over the rows, around a sequence with the
// loops of each nest. It has the nests' own dimensions. A kernel flattens those
// that run side by side, and cuts them into blocks, warps, threads and lanes.
// That keeps a legal plan legal, even where it divides by a symbol.

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "passes/float_mode.h"
#include "passes/gpu/group.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// The loops of a nest that the threads of a row divide among themselves.
using Division = absl::FunctionRef<std::vector<PlannedLoop>(const Nest&)>;

// Orders the rows so that accesses coalesce. Each nest has its divided loops
// first, and runs the others in its own order.
LoopPlan PlanRows(const Sdfg& sdfg, const Group& group, Schedule of_rows,
                  Division divide);

// `group` with its rows, its nests and their dimensions in the order of `plan`.
// A nest's own dimensions get the schedules of their loops. It fails, saying
// why, unless isl proves the plan legal.
absl::StatusOr<Group> FollowPlan(const Sdfg& sdfg, const Group& group,
                                 const LoopPlan& plan, FloatMode float_mode);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_GROUP_PLAN_H_
