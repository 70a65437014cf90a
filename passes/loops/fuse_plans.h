#ifndef POLYLOOM_PASSES_LOOPS_FUSE_PLANS_H_
#define POLYLOOM_PASSES_LOOPS_FUSE_PLANS_H_

#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/polyhedral/dependence_graph.h"
#include "passes/polyhedral/loop_plan.h"

namespace polyloom {

// Runs `plans` in sequence. Neighbours that start with the same loop share it,
// and so on inwards, as far as that leaves each as parallel as it was. This
// undoes the distribution that turned out to gain nothing.
LoopPlan FusePlans(absl::Span<const Nest> nests, const DependenceGraph& graph,
                   std::vector<LoopPlan> plans);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_FUSE_PLANS_H_
