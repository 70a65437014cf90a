// Sums of products. Halves are multiplied and added in float32, and the result
// is rounded once.

#include "sdfg/ops/contraction.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/window.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {

namespace {

bool AreHalves(const Operands& inputs) {
  const DType dtype = inputs[0]->dtype();
  return IsHalf(dtype) && std::ranges::all_of(inputs, [&](const auto& input) {
           return !input || input->dtype() == dtype;
         });
}

Tensor InFloat32(Tensor (*op)(const Operands&, const Attributes&),
                 Operands inputs, const Attributes& attributes) {
  const DType half = inputs[0]->dtype();
  for (std::optional<Tensor>& input : inputs) {
    if (input) input = Cast(*input, DType::kFloat32);
  }
  ASSIGN_OR_RETURN(const int64_t is_wide, attributes.GetOr<int64_t>("wide", 0));
  return Cast(op(inputs, attributes), is_wide ? DType::kFloat32 : half);
}

}  // namespace

Tensor MatrixProduct(const Tensor& a, const Tensor& b) {
  RETURN_IF_ERROR(a.status());
  RETURN_IF_ERROR(b.status());
  const Tensor columns = b.rank() > 1 ? Transpose(b, -1, -2) : b;
  if (a.rank() == 0 || b.rank() == 0 ||
      a.shape().back() != columns.shape().back()) {
    return Invalid("cannot multiply a ", Describe(a), " by a ", Describe(b));
  }
  // Over [batch..., m, n, k], without the m or n that a vector lacks.
  const Tensor products = a.rank() > 1 && b.rank() > 1
                              ? Unsqueeze(a, -2) * Unsqueeze(columns, -3)
                              : a * columns;
  return Squeeze(Reduce(Combiner::kAdd, products, {-1}), {-1});
}

Tensor Matmul(const Operands& inputs, const Attributes& attributes) {
  if (AreHalves(inputs)) return InFloat32(Matmul, inputs, attributes);
  return MatrixProduct(*inputs[0], *inputs[1]);
}

Tensor Linear(const Operands& inputs, const Attributes& attributes) {
  if (AreHalves(inputs)) return InFloat32(Linear, inputs, attributes);
  const Tensor& weight = *inputs[1];
  const std::optional<Tensor>& bias = inputs[2];
  if (weight.rank() != 2) {
    return Invalid("the weight must be a matrix, not a ", Describe(weight));
  }
  RETURN_IF_ERROR(
      RequireType("bias", bias, weight.dtype(), {weight.shape()[0]}));
  const Tensor y = MatrixProduct(*inputs[0], Transpose(weight, 0, 1));
  return bias ? y + *bias : y;
}

Tensor Convolution(const Operands& inputs, const Attributes& attributes) {
  if (AreHalves(inputs)) return InFloat32(Convolution, inputs, attributes);
  const Tensor& x = *inputs[0];
  const Tensor& weight = *inputs[1];
  const std::optional<Tensor>& bias = inputs[2];
  ASSIGN_OR_RETURN(const int64_t groups,
                   attributes.GetOr<int64_t>("groups", 1));
  if (x.rank() < 3 || weight.rank() != x.rank() || groups < 1 ||
      weight.dtype() != x.dtype() || x.dtype() == DType::kBool ||
      weight.shape()[1] * groups != x.shape()[1] ||
      Mod(weight.shape()[0], groups) != 0) {
    return Invalid("cannot convolve a ", Describe(x), " with a ",
                   Describe(weight), " in ", groups, " groups");
  }
  const SymInt& filters = weight.shape()[0];
  const SymInt& group_channels = weight.shape()[1];
  const SymInt group_filters = FloorDiv(filters, groups);
  RETURN_IF_ERROR(RequireType("bias", bias, x.dtype(), {filters}));
  const Shape taps(weight.shape().begin() + 2, weight.shape().end());
  ASSIGN_OR_RETURN(const Window window,
                   ReadWindow(x.shape(), taps, attributes));
  const Tensor patches = Unfold(x, window, Literal::Int(x.dtype(), 0));
  RETURN_IF_ERROR(patches.status());

  // Over [n, group, filter in group, positions..., channel in group, taps...].
  Shape shape = {x.shape()[0], filters};
  Shape space = {x.shape()[0], groups, group_filters};
  for (const WindowAxis& axis : window) {
    shape.push_back(axis.output);
    space.push_back(axis.output);
  }
  space.insert(space.end(), weight.shape().begin() + 1, weight.shape().end());
  const Tensor products = x.builder().Compute(space, [&](const Indices& i) {
    const auto channel = i.begin() + 3 + std::ssize(window);
    Indices in_patches = {i[0], i[1] * group_channels + *channel};
    in_patches.insert(in_patches.end(), i.begin() + 3, channel);
    in_patches.insert(in_patches.end(), channel + 1, i.end());
    Indices in_weight = {i[1] * group_filters + i[2]};
    in_weight.insert(in_weight.end(), channel, i.end());
    return patches(in_patches) * weight(in_weight);
  });
  const Tensor y = Reshape(
      Reduce(Combiner::kAdd, products, TrailingAxes(weight.rank() - 1)), shape);
  return bias ? y + AlongAxis(*bias, 1, x.rank()) : y;
}

}  // namespace polyloom::ops
