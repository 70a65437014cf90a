#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// The attribute "axis" of `x`, which must hold floats.
absl::StatusOr<int> ReadAxis(const Tensor& x, const Attributes& attributes) {
  RETURN_IF_ERROR(RequireFloat(x));
  ASSIGN_OR_RETURN(const auto axis, attributes.Get<int64_t>("axis"));
  return ResolveAxis(axis, x.rank());
}

}  // namespace

Tensor BatchNorm(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  ASSIGN_OR_RETURN(const auto epsilon, attributes.Get<double>("epsilon"));
  size_t next = 1;
  for (const char* role : {"mean", "variance", "weight", "bias"}) {
    RETURN_IF_ERROR(
        RequireType(role, inputs[next++], x.dtype(), {x.shape()[axis]}));
  }
  const auto per_channel = [&](const Tensor& values) {
    return AlongAxis(values, axis, x.rank());
  };
  const std::optional<Tensor>& bias = inputs[4];
  const Tensor scale = x.builder().Materialize(
      inputs[3].value_or(ScalarLike(x, 1)) / Sqrt(*inputs[2] + epsilon));
  const Tensor y = (x - per_channel(*inputs[1])) * per_channel(scale);
  return bias ? y + per_channel(*bias) : y;
}

Results LayerNorm(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  const std::optional<Tensor>& weight = inputs[1];
  const std::optional<Tensor>& bias = inputs[2];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  ASSIGN_OR_RETURN(const auto epsilon, attributes.Get<double>("epsilon"));
  const Shape normalized(x.shape().begin() + axis, x.shape().end());
  RETURN_IF_ERROR(RequireType("weight", weight, x.dtype(), normalized));
  RETURN_IF_ERROR(RequireType("bias", bias, x.dtype(), normalized));

  const Axes axes = TrailingAxes(x.rank() - axis);
  const Tensor mean = x.builder().Materialize(Mean(x, axes));
  const Tensor centered = x - mean;
  const Tensor rstd =
      x.builder().Materialize(Rsqrt(Mean(centered * centered, axes) + epsilon));
  Tensor y = centered * rstd;
  if (weight) y = y * *weight;
  if (bias) y = y + *bias;
  return std::vector{y, mean, rstd};
}

Tensor Softmax(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  const Tensor exponentials =
      x.builder().Materialize(Exp(x - Reduce(Combiner::kMax, x, {axis})));
  return exponentials *
         x.builder().Materialize(1.0 / Sum(exponentials, {axis}));
}

Tensor LogSoftmax(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  const Tensor shifted = x - Reduce(Combiner::kMax, x, {axis});
  return shifted - x.builder().Materialize(Log(Sum(Exp(shifted), {axis})));
}

}  // namespace polyloom::ops
