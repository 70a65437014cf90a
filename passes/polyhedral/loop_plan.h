#ifndef POLYLOOM_PASSES_POLYHEDRAL_LOOP_PLAN_H_
#define POLYLOOM_PASSES_POLYHEDRAL_LOOP_PLAN_H_

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/remarks.h"
#include "sdfg/node.h"

namespace polyloom {

// A function of its iterators for each of some nests, by position.
using LoopValues = std::map<size_t, SymInt>;

// One loop of a plan. It visits the values of a quasi-affine function of the
// nests' iterators in increasing order: i // 8 steps through tiles, and i % 8
// through one tile. Nests that have an iterator of one name share its loops.
//
// A vector loop over i % 16 that has fewer than 16 points, or may have, becomes
// a masked vector.
struct PlannedLoop {
  std::string name;  // For the generated iterator.
  SymInt value;
  Schedule schedule = Schedule::kSequential;
  // For the nests whose value is another.
  LoopValues value_by_nest;
  // What this loop does for each nest inside it. They need no location.
  std::vector<Remark> remarks;

  const SymInt& ValueFor(size_t nest) const {
    const auto found = value_by_nest.find(nest);
    return found == value_by_nest.end() ? value : found->second;
  }
};

// Writes the code for the points of a leaf that the loops around it select, in
// any order that keeps each strict reduction's own. It is given the iterators
// that these loops fix, and each loop's value under KernelVariable() of its
// name.
using Kernel = std::function<absl::StatusOr<Body>(const Bindings&)>;

inline std::string KernelVariable(const std::string& loop) {
  return "@" + loop;
}

// A new order for the points of some nests, as a tree. Tiling, interchange,
// fusion, distribution and peeling are all shapes of it. A plan is a wish:
// ApplyPlan() decides whether it is legal.
struct LoopPlan {
  // Only the points that satisfy this belong to the subtree.
  Predicate filter;
  // Outermost first, around what follows.
  std::vector<PlannedLoop> loops;
  // A sequence of subtrees, or else the position of the nest that runs here.
  std::vector<LoopPlan> children;
  std::optional<size_t> nest;
  // If set, it stands in for the loops that would remain here.
  Kernel kernel;
  // Whether `kernel` only prefetches, and another leaf runs the nest's points.
  bool is_hint = false;

  static LoopPlan Run(size_t nest) { return {.nest = nest}; }
  static LoopPlan Sequence(std::vector<LoopPlan> children) {
    return {.children = std::move(children)};
  }

  // This plan inside further loops.
  LoopPlan In(std::vector<PlannedLoop> outer) && {
    return {.loops = std::move(outer), .children = {std::move(*this)}};
  }
  // This plan for some points only.
  LoopPlan Where(const Predicate& predicate) && {
    filter = filter && predicate;
    return std::move(*this);
  }
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_LOOP_PLAN_H_
