#ifndef POLYLOOM_PASSES_SCHEDULE_FUSION_GROUP_H_
#define POLYLOOM_PASSES_SCHEDULE_FUSION_GROUP_H_

#include <cstddef>
#include <vector>

#include "passes/nest.h"
#include "passes/target.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Consecutive top-level nests that can run inside common parallel loops.
struct FusionGroup {
  size_t position = 0;  // Of the first nest in the graph's body.
  std::vector<Nest> nests;
  // Dimensions that all nests have. No dependence crosses their iterations.
  // Empty for a nest on its own.
  Dimensions shared;
};

// Divides the top-level nests into groups, in order. A nest joins the group
// before it if it depends on that, and the loops that they can share leave
// enough to parallelize outside and to vectorize inside. Softmax and layer norm
// so become one pass over their rows.
std::vector<FusionGroup> FindFusionGroups(const Sdfg& sdfg,
                                          const Target& target);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_SCHEDULE_FUSION_GROUP_H_
