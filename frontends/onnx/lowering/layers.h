#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_LAYERS_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_LAYERS_H_

// What the lowerings of several files share.

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"

namespace polyloom::onnx {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline Tensor Abs(const Tensor& x) { return Elementwise(ScalarOp::kAbs, {x}); }
inline Tensor Relu(const Tensor& x) { return Maximum(x, ScalarLike(x, 0)); }
inline Tensor Softplus(const Tensor& x) {
  return Relu(x) + Elementwise(ScalarOp::kLog1p, {Exp(-Abs(x))});
}
// A line, clipped to [0, 1].
inline Tensor Ramp(const Tensor& x, double slope, double offset) {
  return Minimum(Relu(x * slope + offset), ScalarLike(x, 1));
}

// `count` with rank 0 and the type of `like`.
Tensor Number(const Tensor& like, const SymInt& count);

// An input of one element, with rank 0.
Tensor OneNumber(const Arguments& a, std::string_view input);

// In float32, if it holds halves.
inline Tensor Wide(const Tensor& x) { return Cast(x, Widened(x.dtype())); }

// The sizes after the batch and the channels.
Shape Spatial(const Tensor& x);
// The axes of `x` from `first` on.
Axes AxesFrom(const Tensor& x, int first);

// The part of `x` at a valid `position` of `axis`, without that axis.
Tensor Row(const Tensor& x, int64_t axis, const SymInt& position);
Tensor Flip(const Tensor& x, int64_t axis);
// Joins the parts along a new `axis`.
Tensor Stack(std::vector<Tensor> parts, int64_t axis);

// These conform the sizes that must match.
Tensor Join(const Arguments& a, std::vector<Tensor> parts, int64_t axis);
// Parts with the `sizes` along `axis`.
Results Divide(const Arguments& a, const Tensor& x, int axis,
               const Shape& sizes);
// NumPy's.
Tensor Matmul(const Arguments& a, const Tensor& left, const Tensor& right);
// `x` plus the vector `bias` along its last axis, if there is one.
Tensor Biased(const Arguments& a, const Tensor& x,
              const std::optional<Tensor>& bias);

// The rows of `table` at `positions`. A call fails if one is out of range.
Tensor RowsAt(const Tensor& table, const Tensor& positions);
// As the library node "gather", which would store all of `table` first. This
// evaluates its formula only for the elements that it takes.
Tensor GatherFromFormula(const Tensor& table, int gathered, Tensor positions);

// These are in the files of their operators, and read those operators'
// attributes.
Tensor Convolve(Arguments& a, Tensor x, const Tensor& weight,
                const std::optional<Tensor>& bias);
Tensor AveragePool(Arguments& a, const Tensor& x);
Tensor GlobalAveragePool(const Tensor& x);
Tensor Gemm(Arguments& a, const Tensor& left, const Tensor& right,
            const std::optional<Tensor>& added);
Tensor SoftmaxOfOpset(const Tensor& x, int64_t axis, int64_t opset);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_LAYERS_H_
