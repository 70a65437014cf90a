#ifndef POLYLOOM_PASSES_POLYHEDRAL_SCHEDULE_TREE_H_
#define POLYLOOM_PASSES_POLYHEDRAL_SCHEDULE_TREE_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"
#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"
#include "passes/polyhedral/localize.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The points of one nest that reach a leaf of a plan.
struct Piece {
  size_t nest;
  isl::set points;
  // The value of each loop around the leaf, outermost first.
  std::vector<isl::pw_aff> loop_values;
  std::vector<const PlannedLoop*> loops;
  // Whether each of those loops carries a dependence other than a reduction's.
  std::vector<bool> loop_is_ordered;
  // If set, `points` are the values of the loops, not those of the nest.
  Kernel kernel;
  bool is_hint;
};

// From a piece's points to the values of its outermost `depth` loops.
isl::map OuterLoops(const Piece& piece, size_t depth);

// A plan that is known to be legal, with one loop or one sequence a node.
struct ScheduleNode {
  bool is_loop = false;
  int depth = 0;  // The number of loops around this node.
  std::vector<ScheduleNode> children;
  // The pieces of the subtree are [begin, end). A node with no children has
  // one.
  size_t begin = 0;
  size_t end = 0;
  std::vector<Scope> scopes;
};

struct ScheduleTree {
  std::vector<Piece> pieces;
  ScheduleNode root;
};

// Checks `plan` against the dependences of `nests`, and finds the innermost
// scopes for `scratch`. The result points into `plan`.
absl::StatusOr<ScheduleTree> CheckPlan(IslContext& isl, const Sdfg& sdfg,
                                       absl::Span<const Nest> nests,
                                       const LoopPlan& plan,
                                       absl::Span<const ContainerId> scratch,
                                       FloatMode float_mode,
                                       Promise promise = Promise::kNone);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_SCHEDULE_TREE_H_
