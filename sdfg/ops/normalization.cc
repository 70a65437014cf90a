#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/logic.h"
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

struct Standardized {
  Tensor value;
  Tensor mean;
  Tensor variance;
  Tensor rstd;
};

// Takes two passes, since E[x^2] - E[x]^2 cancels when the mean is large.
Standardized Standardize(const Tensor& x, const Axes& axes, double epsilon) {
  const Tensor mean = x.builder().Materialize(Mean(x, axes));
  const Tensor centered = x - mean;
  const Tensor variance = Mean(centered * centered, axes);
  const Tensor rstd = x.builder().Materialize(Rsqrt(variance + epsilon));
  return {centered * rstd, mean, variance, rstd};
}

// x*weight + bias, where those are optional, and span `count` axes from `axis`.
Tensor Affine(Tensor x, const std::optional<Tensor>& weight,
              const std::optional<Tensor>& bias, int axis, int count) {
  RETURN_IF_ERROR(x.status());
  Shape shape(x.shape().begin() + axis, x.shape().begin() + axis + count);
  RETURN_IF_ERROR(RequireType("weight", weight, x.dtype(), shape));
  RETURN_IF_ERROR(RequireType("bias", bias, x.dtype(), shape));
  shape.resize(x.rank() - axis, 1);
  if (weight) x = x * Reshape(*weight, shape);
  return bias ? x + Reshape(*bias, shape) : x;
}

// `x` with `replacement` wherever it is `value`.
Tensor Replace(const Tensor& x, double value, double replacement) {
  return Where(Equal(x, value), replacement, x);
}

// For finite x >= 0. Unlike kLog1p, it runs in vectors.
Tensor LogOfOnePlus(const Tensor& x) {
  const Tensor rounded = x + 1.0;
  return Log(rounded) + (x - (rounded - 1.0)) / rounded;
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

Results BatchNormTraining(const Operands& inputs,
                          const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  ASSIGN_OR_RETURN(const auto epsilon, attributes.Get<double>("epsilon"));
  Axes others = TrailingAxes(x.rank());
  others.erase(others.begin() + axis);
  const auto [y, mean, variance, rstd] = Standardize(x, others, epsilon);
  return std::vector{Affine(y, inputs[1], inputs[2], axis, 1),
                     Squeeze(mean, others), Squeeze(rstd, others),
                     Squeeze(variance, others)};
}

Results LayerNorm(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  ASSIGN_OR_RETURN(const auto epsilon, attributes.Get<double>("epsilon"));
  const int count = x.rank() - axis;
  const auto [y, mean, variance, rstd] =
      Standardize(x, TrailingAxes(count), epsilon);
  return std::vector{Affine(y, inputs[1], inputs[2], axis, count), mean, rstd};
}

Results RmsNorm(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  ASSIGN_OR_RETURN(const auto epsilon, attributes.Get<double>("epsilon"));
  const int count = x.rank() - axis;
  const Tensor rstd = x.builder().Materialize(
      Rsqrt(Mean(x * x, TrailingAxes(count)) + epsilon));
  return std::vector{Affine(x * rstd, inputs[1], std::nullopt, axis, count),
                     rstd};
}

Results GroupNorm(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  RETURN_IF_ERROR(RequireFloat(x));
  ASSIGN_OR_RETURN(const auto groups, attributes.Get<SymInt>("groups"));
  ASSIGN_OR_RETURN(const auto epsilon, attributes.Get<double>("epsilon"));
  const Tensor grouped = SplitAxis(x, 1, groups);
  RETURN_IF_ERROR(grouped.status());
  const Axes axes = TrailingAxes(x.rank() - 1);
  const auto [y, mean, variance, rstd] = Standardize(grouped, axes, epsilon);
  return std::vector{Affine(MergeAxes(y, 1), inputs[1], inputs[2], 1, 1),
                     Squeeze(mean, axes), Squeeze(rstd, axes),
                     Squeeze(variance, axes)};
}

Tensor SafeSoftmax(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const int axis, ReadAxis(x, attributes));
  Builder& builder = x.builder();
  // A row that holds only -inf gets a shift of 0 and a sum of 1.
  const Tensor shift =
      builder.Materialize(Replace(Reduce(Combiner::kMax, x, {axis}),
                                  -std::numeric_limits<double>::infinity(), 0));
  const Tensor terms = builder.Materialize(Exp(x - shift));
  return terms * builder.Materialize(1.0 / Replace(Sum(terms, {axis}), 0, 1));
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
  ASSIGN_OR_RETURN(const auto precise, attributes.GetOr<int64_t>("precise", 0));
  if (precise == 0) {
    return shifted - x.builder().Materialize(Log(Sum(Exp(shifted), {axis})));
  }
  // The largest term is 1, beside which the others may round away. So it is
  // left out of the sum, and only those that tie with it are counted.
  const Tensor is_largest = Equal(shifted, 0);
  const Tensor others = Sum(Where(is_largest, 0, Exp(shifted)), {axis});
  const Tensor ties = Sum(Cast(is_largest, x.dtype()), {axis}) - 1.0;
  return shifted - x.builder().Materialize(LogOfOnePlus(others + ties));
}

}  // namespace polyloom::ops
