#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_LAYERS_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_LAYERS_H_

// What the lowerings of several files share.

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"

namespace polyloom::onnx {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline Tensor Abs(const Tensor& x) { return Elementwise(ScalarOp::kAbs, {x}); }
inline Tensor Relu(const Tensor& x) { return Maximum(x, ScalarLike(x, 0)); }

// `count` with rank 0 and the type of `like`.
Tensor Number(const Tensor& like, const SymInt& count);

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
// As the attributes of Conv say. It is in lower_window.cc.
Tensor Convolve(Arguments& a, Tensor x, const Tensor& weight,
                const std::optional<Tensor>& bias);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_LAYERS_H_
