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

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_ISL_SCHEDULE_H_
