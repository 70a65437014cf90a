#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// Applies `reduce` as the attributes "axes" and "keep_axes" say.
Tensor OverAxes(const Tensor& x, const Attributes& attributes,
                absl::FunctionRef<Tensor(const Tensor&, const Axes&)> reduce) {
  ASSIGN_OR_RETURN(const auto axes, attributes.Get<Axes>("axes"));
  ASSIGN_OR_RETURN(const auto keep, attributes.GetOr<int64_t>("keep_axes", 0));
  const Tensor reduced = reduce(x, axes);
  return keep != 0 ? reduced : Squeeze(reduced, axes);
}

template <Combiner kCombiner>
Tensor Combine(const Tensor& x, const Axes& axes) {
  return Reduce(kCombiner, x, axes);
}

// Takes two passes, since E[x^2] - E[x]^2 cancels when the mean is large.
Tensor VarianceOf(const Tensor& x, const Axes& axes, double correction) {
  ASSIGN_OR_RETURN(const std::vector<int> reduced, ResolveAxes(axes, x.rank()));
  SymInt count = 1;
  for (const int axis : reduced) count = count * x.shape()[axis];
  const Tensor freedom =
      Tensor(x.builder(), {}, Count(count, x.dtype())) - correction;
  const Tensor centered = x - x.builder().Materialize(Mean(x, axes));
  return Sum(centered * centered, axes) / Maximum(freedom, ScalarLike(x, 0));
}

}  // namespace

Tensor ReduceSum(const Operands& inputs, const Attributes& attributes) {
  return OverAxes(*inputs[0], attributes, Sum);
}

Tensor ReduceMean(const Operands& inputs, const Attributes& attributes) {
  RETURN_IF_ERROR(RequireFloat(*inputs[0]));
  return OverAxes(*inputs[0], attributes, Mean);
}

Tensor ReduceProd(const Operands& inputs, const Attributes& attributes) {
  return OverAxes(*inputs[0], attributes, Combine<Combiner::kMul>);
}

Tensor ReduceMax(const Operands& inputs, const Attributes& attributes) {
  return OverAxes(*inputs[0], attributes, Combine<Combiner::kMax>);
}

Tensor ReduceMin(const Operands& inputs, const Attributes& attributes) {
  return OverAxes(*inputs[0], attributes, Combine<Combiner::kMin>);
}

Tensor Variance(const Operands& inputs, const Attributes& attributes) {
  RETURN_IF_ERROR(RequireFloat(*inputs[0]));
  ASSIGN_OR_RETURN(const auto correction, attributes.GetOr("correction", 0.0));
  return OverAxes(*inputs[0], attributes,
                  [&](const Tensor& x, const Axes& axes) {
                    return VarianceOf(x, axes, correction);
                  });
}

}  // namespace polyloom::ops
