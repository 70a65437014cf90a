#ifndef POLYLOOM_PASSES_POLYHEDRAL_ISL_SCHEDULE_H_
#define POLYLOOM_PASSES_POLYHEDRAL_ISL_SCHEDULE_H_

#include <vector>

#include "passes/polyhedral/isl_context.h"
#include "passes/polyhedral/schedule_tree.h"

namespace polyloom {

struct IslSchedule {
  // Statement "s3" is piece 3, and mark "m3" stands above `marked[3]`.
  isl::schedule schedule;
  // The nodes that have scopes.
  std::vector<const ScheduleNode*> marked;
};

// Requires a tree with at least one piece.
IslSchedule ToIslSchedule(IslContext& isl, const ScheduleTree& tree);

// Fails if isl tears the scope of a local apart.
absl::StatusOr<isl::ast_node> BuildAst(const isl::ast_build& build,
                                       const IslSchedule& schedule,
                                       const ScheduleTree& tree);

// The name of a statement, a mark or an iterator is a letter and a number: the
// piece, the marked node, or the depth.
size_t NumberIn(const isl::id& id);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_ISL_SCHEDULE_H_
