#ifndef POLYLOOM_SDFG_BUILDER_ALGEBRA_H_
#define POLYLOOM_SDFG_BUILDER_ALGEBRA_H_

// Elementwise operators and reductions on tensors. Shapes broadcast as in
// NumPy. Types are never promoted: that is the source language's business.

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/builder/views.h"

namespace polyloom {

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// Any scalar operation other than a leaf or a cast.
Tensor Elementwise(ScalarOp op, absl::Span<const Tensor> operands);
Tensor Cast(const Tensor& x, DType dtype);
// `value` as a tensor of rank 0 with the type of `like`.
Tensor ScalarLike(const Tensor& like, double value);

Tensor operator-(const Tensor& x);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, double b);
Tensor operator-(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
Tensor operator/(const Tensor& a, double b);
Tensor operator/(double a, const Tensor& b);

Tensor Maximum(const Tensor& a, const Tensor& b);
Tensor Minimum(const Tensor& a, const Tensor& b);
Tensor Where(const Tensor& condition, const Tensor& if_true,
             const Tensor& if_false);
Tensor Exp(const Tensor& x);
Tensor Log(const Tensor& x);
Tensor Sqrt(const Tensor& x);
Tensor Rsqrt(const Tensor& x);

// Reductions keep each of `axes`, with size 1, so that the result broadcasts
// against `x`; Squeeze() drops them. Each appends a map that stores the
// identity, and a map with a reducing memlet.
Tensor Reduce(Combiner combiner, const Tensor& x, const Axes& axes);
// A long sum of float32 accumulates in float64, where it does not drift.
Tensor Sum(const Tensor& x, const Axes& axes);
Tensor Mean(const Tensor& x, const Axes& axes);

// The last `count` axes of a tensor of any rank.
Axes TrailingAxes(int64_t count);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_BUILDER_ALGEBRA_H_
