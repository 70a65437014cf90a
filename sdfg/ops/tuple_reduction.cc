#include "sdfg/ops/tuple_reduction.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// Any other sum may accumulate in a wider type. A contraction may not.
bool IsProductOfReads(const Scalar& term) {
  const auto is_read = [](const Scalar& x) {
    return (x.op() == ScalarOp::kCast ? x.operands()[0] : x).op() ==
           ScalarOp::kRead;
  };
  return term.op() == ScalarOp::kMul &&
         std::ranges::all_of(term.operands(), is_read);
}

Tensor ReduceRun(Combiner combiner, const Tensor& x, int64_t axis) {
  if (!x.ok() || x.shape().end()[axis] == 1) return x;
  return combiner == Combiner::kAdd && !IsProductOfReads(x.element())
             ? Sum(x, {axis})
             : Reduce(combiner, x, {axis});
}

}  // namespace

absl::StatusOr<Tuple> TupleReduction::ReduceInBlocks(
    TaskBuilder& task, const std::string& name, const Extent& all,
    int64_t block, const std::vector<Shape>& shapes, int64_t axis,
    absl::FunctionRef<Tuple(const Extent&)> terms) const {
  if (all.count.Bounds().max <= block) return Reduce(terms(all), axis);
  Builder& builder = task.builder();
  Tuple state;
  for (size_t slot = 0; slot < shapes.size(); ++slot) {
    state.push_back(
        builder.Materialize(builder.Fill(shapes[slot], neutral[slot])));
  }
  RETURN_IF_ERROR(task.ForBlocks(name, all, block, [&](const Extent& next) {
    const Tuple merged = merge({state, terms(next)}, axis);
    absl::Status status;
    for (size_t slot = 0; slot < state.size(); ++slot) {
      status.Update(builder.Assign(state[slot], merged[slot]));
    }
    return status;
  }));
  return state;
}

Tensor ReduceSlot(Combiner combiner, const std::vector<Tuple>& runs,
                  size_t slot, int64_t axis) {
  std::optional<Tensor> all;
  for (const Tuple& run : runs) {
    const Tensor next = ReduceRun(combiner, run[slot], axis);
    all = all ? Elementwise(OpOf(combiner, next.dtype()), {*all, next}) : next;
  }
  return all.value();
}

}  // namespace polyloom::ops
