#include "sdfg/builder/algebra.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Up to this many float32 terms, a running sum of equal terms stays within
// about 5e-5 of the true one.
constexpr int64_t kLongestFloat32Sum = 4096;

// How many elements a reduction over `axes` merges into each result.
absl::StatusOr<SymInt> ReducedCount(const Tensor& x, const Axes& axes) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const std::vector<int> reduced, ResolveAxes(axes, x.rank()));
  SymInt count = 1;
  for (const int axis : reduced) count = count * x.shape()[axis];
  return count;
}

}  // namespace

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto size = shape.end() - std::ssize(shorter);
  for (const SymInt& other : shorter) {
    if (*size == 1) *size = other;
    if (*size != other && other != 1) {
      return Invalid("the shapes [", absl::StrJoin(a, ", "), "] and [",
                     absl::StrJoin(b, ", "), "] do not broadcast");
    }
    ++size;
  }
  return shape;
}

Tensor Elementwise(ScalarOp op, absl::Span<const Tensor> operands) {
  Shape shape;
  for (const Tensor& operand : operands) {
    RETURN_IF_ERROR(operand.status());
    ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, operand.shape()));
  }
  std::vector<Scalar> elements;
  for (const Tensor& operand : operands) {
    elements.push_back(Expand(operand, shape).element());
  }
  ASSIGN_OR_RETURN(Scalar element, Scalar::TryApply(op, std::move(elements)));
  return {operands[0].builder(), std::move(shape), std::move(element)};
}

Tensor Cast(const Tensor& x, DType dtype) {
  RETURN_IF_ERROR(x.status());
  return {x.builder(), x.shape(), Cast(x.element(), dtype)};
}

Tensor ScalarLike(const Tensor& like, double value) {
  RETURN_IF_ERROR(like.status());
  return {like.builder(), {}, LiteralLike(like.element(), value)};
}

Tensor operator-(const Tensor& x) { return Elementwise(ScalarOp::kNeg, {x}); }
Tensor operator+(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kAdd, {a, b});
}
Tensor operator-(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kSub, {a, b});
}
Tensor operator*(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kMul, {a, b});
}
Tensor operator/(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kDiv, {a, b});
}
Tensor operator+(const Tensor& a, double b) { return a + ScalarLike(a, b); }
Tensor operator-(const Tensor& a, double b) { return a - ScalarLike(a, b); }
Tensor operator*(const Tensor& a, double b) { return a * ScalarLike(a, b); }
Tensor operator/(const Tensor& a, double b) { return a / ScalarLike(a, b); }
Tensor operator/(double a, const Tensor& b) { return ScalarLike(b, a) / b; }

Tensor Maximum(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kMax, {a, b});
}
Tensor Minimum(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kMin, {a, b});
}
Tensor Where(const Tensor& condition, const Tensor& if_true,
             const Tensor& if_false) {
  return Elementwise(ScalarOp::kSelect, {condition, if_true, if_false});
}
Tensor Exp(const Tensor& x) { return Elementwise(ScalarOp::kExp, {x}); }
Tensor Log(const Tensor& x) { return Elementwise(ScalarOp::kLog, {x}); }
Tensor Sqrt(const Tensor& x) { return Elementwise(ScalarOp::kSqrt, {x}); }
Tensor Rsqrt(const Tensor& x) { return 1.0 / Sqrt(x); }

Tensor Reduce(Combiner combiner, const Tensor& x, const Axes& axes) {
  RETURN_IF_ERROR(x.status());
  if (IsHalf(x.dtype())) {
    return Cast(Reduce(combiner, Cast(x, DType::kFloat32), axes), x.dtype());
  }
  ASSIGN_OR_RETURN(const std::vector<int> reduced, ResolveAxes(axes, x.rank()));
  // The container has the kept axes only.
  const Indices indices = AxesOf(x.shape());
  Shape stored_shape;
  Indices kept;
  Shape result_shape(x.rank(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::find(reduced, axis) != reduced.end()) continue;
    result_shape[axis] = x.shape()[axis];
    stored_shape.push_back(x.shape()[axis]);
    kept.push_back(indices[axis]);
  }
  Builder& builder = x.builder();
  const Tensor stored = builder.Materialize(
      builder.Fill(stored_shape, Identity(combiner, x.dtype())));
  RETURN_IF_ERROR(stored.status());
  const Scalar element = stored(kept);
  Memlet update = element.memlet();
  update.reduction = combiner;
  builder.AppendMap(x.shape(), {update, x.element()});
  return {builder, result_shape, element};
}

Tensor Sum(const Tensor& x, const Axes& axes) {
  ASSIGN_OR_RETURN(const SymInt count, ReducedCount(x, axes));
  const bool widen = Widened(x.dtype()) == DType::kFloat32 &&
                     count.Bounds().max > kLongestFloat32Sum;
  const Tensor terms = widen ? Cast(x, DType::kFloat64) : x;
  return Cast(Reduce(Combiner::kAdd, terms, axes), x.dtype());
}

Tensor Mean(const Tensor& x, const Axes& axes) {
  if (IsHalf(x.dtype()))
    return Cast(Mean(Cast(x, DType::kFloat32), axes), x.dtype());
  ASSIGN_OR_RETURN(const SymInt count, ReducedCount(x, axes));
  const Scalar divisor =
      count.AsConstant()
          ? Scalar::Of(Literal::Int(x.dtype(), *count.AsConstant()))
          : Cast(Scalar::Index(count), x.dtype());
  return Sum(x, axes) / Tensor(x.builder(), {}, divisor);
}

Axes TrailingAxes(int64_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), -count);
  return axes;
}

}  // namespace polyloom
