#ifndef POLYLOOM_PASSES_FUSION_FUSION_GROUP_H_
#define POLYLOOM_PASSES_FUSION_FUSION_GROUP_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "sdfg/sdfg.h"
#include "targets/cpu.h"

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

// The temporaries that no node outside `group` uses.
std::vector<ContainerId> ScratchOf(const Sdfg& sdfg, const Usage& usage,
                                   const FusionGroup& group);

// Nests that might become a group.
struct FusionCandidate {
  // One dimension of each nest.
  using CommonLoop = Dimensions;

  size_t position;
  std::vector<Nest> nests;
  // No dependence between two nests crosses their iterations.
  std::vector<CommonLoop> loops;

  // The dimensions that one of the nests has in `loops`.
  Dimensions SharedBy(size_t nest) const;
};

// Whether `joined`, which is `a` and then `b`, pays. It may drop common loops.
using FusionRule =
    absl::FunctionRef<bool(const FusionCandidate& a, const FusionCandidate& b,
                           FusionCandidate& joined)>;

// The same for any body, and for a target with other needs. A group also joins
// one that it depends on but does not follow, if either can move to the other
// past the nodes between them. The positions are those after these moves.
std::vector<FusionGroup> GatherFusionGroups(Body& body, FusionRule pays);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FUSION_FUSION_GROUP_H_
