#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_FORMULAS_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_FORMULAS_H_

// What the lowerings of several files share.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/arguments.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::torch {

inline constexpr std::string_view kUnary = "Tensor self";
inline constexpr std::string_view kBinary = "Tensor self, Tensor other";

inline Tensor Abs(const Tensor& x) { return Elementwise(ScalarOp::kAbs, {x}); }
inline Tensor Log1p(const Tensor& x) {
  return Elementwise(ScalarOp::kLog1p, {x});
}
inline Tensor Tanh(const Tensor& x) {
  return Elementwise(ScalarOp::kTanh, {x});
}
// Also on bools.
Tensor Plus(const Tensor& x, const Tensor& y);
Tensor Times(const Tensor& x, const Tensor& y);
// `x` times the Scalar argument `factor`.
Tensor Scaled(const Tensor& x, const Arguments& a, const std::string& factor);
Tensor IsInfinite(const Tensor& x);
// As Python's //. An integer `y` must not be zero.
Tensor FloorDivide(const Tensor& x, const Tensor& y);

// Makes a call fail with `message` unless `condition` holds.
absl::Status Require(Builder& builder, const Predicate& condition,
                     std::string message);

// A view of `x` with other formulas for its sizes. A call fails unless they
// have the same values.
Tensor WithShape(const Tensor& x, const Shape& shape);

// PyTorch lets a tensor of rank 0 have one axis.
Tensor AtLeast1d(const Tensor& x);
Tensor Flat(const Tensor& x);
// The axis of AtLeast1d(self) that the argument `dim` names.
absl::StatusOr<int> Dim(const Arguments& a);

// The library node "scan".
Tensor Scan(const Tensor& x, int64_t axis, std::string_view combiner);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_FORMULAS_H_
