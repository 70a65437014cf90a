#ifndef POLYLOOM_SDFG_OPS_TUPLE_REDUCTION_H_
#define POLYLOOM_SDFG_OPS_TUPLE_REDUCTION_H_

// Reductions whose state is several values, as in a softmax that keeps a
// maximum beside its sum.
//
// Such a reduction has one definition: how any number of states merge into one,
// written with reductions of single values. A term is a state too. So that one
// formula reduces a whole axis, adds a block of terms to a running state, and
// joins the states that several tasks have left.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/tasks.h"

namespace polyloom::ops {

// One tensor for each slot of a state. Along an axis, they hold many states.
using Tuple = std::vector<Tensor>;

struct TupleReduction {
  // The state of no terms.
  std::vector<Literal> neutral;
  // Merges the states along `axis`, which is negative, of all of `runs`. The
  // axis stays, with size 1. A slot of the result may be a lazy formula of that
  // slot of the runs, but of no other.
  std::function<Tuple(std::vector<Tuple> runs, int64_t axis)> merge;

  Tuple Reduce(const Tuple& terms, int64_t axis) const {
    return merge({terms}, axis);
  }

  // The same for the `terms` of `all`, of which only `block` exist at a time.
  // `shapes` are those of the result.
  absl::StatusOr<Tuple> ReduceInBlocks(
      TaskBuilder& task, const std::string& name, const Extent& all,
      int64_t block, const std::vector<Shape>& shapes, int64_t axis,
      absl::FunctionRef<Tuple(const Extent&)> terms) const;
};

// For a merge: one slot of all `runs`, combined along `axis`.
Tensor ReduceSlot(Combiner combiner, const std::vector<Tuple>& runs,
                  size_t slot, int64_t axis);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_TUPLE_REDUCTION_H_
