#include "frontends/torch/aten/formulas.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "frontends/torch/aten/promotion.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {

Tensor Plus(const Tensor& x, const Tensor& y) {
  return Elementwise(OpOf(Combiner::kAdd, x.dtype()), {x, y});
}

Tensor Times(const Tensor& x, const Tensor& y) {
  return Elementwise(OpOf(Combiner::kMul, x.dtype()), {x, y});
}

Tensor Scaled(const Tensor& x, const Arguments& a, const std::string& factor) {
  if (a.real(factor) == 1) return x;
  return Times(x, Convert(a.tensor(factor), x.dtype()));
}

Tensor IsInfinite(const Tensor& x) {
  return Equal(Abs(AsFloat(x)), std::numeric_limits<double>::infinity());
}

// floor(x / y) is wrong where x / y rounds up to a whole number.
Tensor FloorDivide(const Tensor& x, const Tensor& y) {
  const Tensor rest = Elementwise(ScalarOp::kRem, {x, y});
  const Tensor excess =
      Cast(~Equal(rest, 0) & ((rest < 0) ^ (y < 0)), x.dtype());
  if (!IsFloat(x.dtype())) return x / y - excess;
  const Tensor near = (x - rest) / y - excess;
  const Tensor below = Elementwise(ScalarOp::kFloor, {near});
  const Tensor whole = Where(near - below > 0.5, below + 1.0, below);
  const Tensor zero =
      Elementwise(ScalarOp::kCopysign, {ScalarLike(x, 0), x / y});
  return Where(Equal(y, 0), x / y, Where(Equal(near, 0), zero, whole));
}

absl::Status Require(Builder& builder, const Predicate& condition,
                     std::string message) {
  if (condition.always()) return absl::OkStatus();
  if (condition.never()) return Invalid(message);
  return builder.Require({builder, {}, Scalar::Holds(condition)},
                         std::move(message));
}

Tensor WithShape(const Tensor& x, const Shape& shape) {
  RETURN_IF_ERROR(x.status());
  if (shape == x.shape()) return x;
  Builder& builder = x.builder();
  const Tensor stored = x.AsView() ? x : builder.Materialize(x);
  RETURN_IF_ERROR(stored.status());
  const Indices axes = AxesOf(shape);
  Memlet memlet = Substitute(stored.element().memlet(), BindAxes(axes));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const SymInt& size = x.shape()[axis];
    if (shape[axis] == size) continue;
    RETURN_IF_ERROR(Require(builder, InRange(shape[axis], size, size + 1),
                            "the sizes of its operands do not match"));
    memlet.predicate = memlet.predicate && Less(axes[axis], size);
  }
  return builder.Read(View{memlet, shape});
}

Tensor AtLeast1d(const Tensor& x) {
  return x.rank() == 0 ? Unsqueeze(x, 0) : x;
}

Tensor Flat(const Tensor& x) { return Reshape(x, {Product(x.shape())}); }

absl::StatusOr<int> Dim(const Arguments& a) {
  return ResolveAxis(a.integer("dim"), std::max(a.self().rank(), 1));
}

Tensor Scan(const Tensor& x, int64_t axis, std::string_view combiner) {
  return CallOne("scan", {x},
                 {{"axis", axis}, {"combiner", std::string(combiner)}});
}

}  // namespace polyloom::torch
