#ifndef POLYLOOM_PASSES_POLYHEDRAL_GENERATE_LOOPS_H_
#define POLYLOOM_PASSES_POLYHEDRAL_GENERATE_LOOPS_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/polyhedral/isl_context.h"
#include "passes/polyhedral/schedule_tree.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Has isl generate the loops of `tree`, and returns them as nodes. A loop that
// does not come out fit for its schedule, such as a vector of varying length,
// runs sequentially. Adds the locals for the tree's scopes to `sdfg`.
absl::StatusOr<Body> GenerateLoops(IslContext& isl, Sdfg& sdfg,
                                   absl::Span<const Nest> nests,
                                   const ScheduleTree& tree,
                                   const Remarks& remarks);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_GENERATE_LOOPS_H_
