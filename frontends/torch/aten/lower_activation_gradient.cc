// The gradients of the common activation functions.

#include <numbers>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/logic.h"

namespace polyloom::torch {
namespace {

Tensor Gradient(const Arguments& a) { return a.tensor("grad_output"); }

// The number `name` in the type of `self`.
Tensor Parameter(const Arguments& a, const std::string& name) {
  return Convert(a.tensor(name), a.self().dtype());
}

Tensor Threshold(const Arguments& a) {
  return Where(a.self() <= Parameter(a, "threshold"), 0, Gradient(a));
}

Tensor HardTanh(const Arguments& a) {
  return Where((Parameter(a, "min_val") < a.self()) &
                   (a.self() < Parameter(a, "max_val")),
               Gradient(a), 0);
}

// The result has the sign of the input wherever it may stand in for it.
Tensor LeakyRelu(const Arguments& a) {
  return Where(a.self() > 0, Gradient(a),
               Gradient(a) * Parameter(a, "negative_slope"));
}

Tensor Sigmoid(const Arguments& a) {
  const Tensor y = a.tensor("output");
  return Gradient(a) * (-y + 1.0) * y;
}

Tensor HyperbolicTangent(const Arguments& a) {
  const Tensor y = a.tensor("output");
  return Gradient(a) * (-(y * y) + 1.0);
}

Tensor Silu(const Arguments& a) {
  const Tensor sigmoid = 1.0 / (Exp(-a.self()) + 1.0);
  return Gradient(a) * sigmoid * (a.self() * (-sigmoid + 1.0) + 1.0);
}

// GELU is x*(1 + step(x))/2.
Tensor Gelu(const Arguments& a) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  constexpr double kSlope = sqrt2 * inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  const Tensor x = a.self();
  const bool approximate = a.text("approximate") == "tanh";
  const Tensor step = approximate
                          ? Tanh((x + x * x * x * kCubic) * kSlope)
                          : Elementwise(ScalarOp::kErf, {x * (1 / sqrt2)});
  const Tensor rise =
      approximate ? (-(step * step) + 1.0) * (x * x * (3 * kCubic) + 1.0)
                  : Exp(x * x * -0.5);
  return Gradient(a) * 0.5 * (step + 1.0 + x * rise * kSlope);
}

// PyTorch lets a tensor of rank 0 have an axis.
Tensor SumAlongDim(const Arguments& a, const Tensor& x) {
  return x.rank() == 0 ? x : Sum(x, {a.integer("dim")});
}

Tensor Softmax(const Arguments& a) {
  const Tensor y = a.tensor("output");
  return (Gradient(a) - SumAlongDim(a, Gradient(a) * y)) * y;
}

Tensor LogSoftmax(const Arguments& a) {
  return Gradient(a) - Exp(a.tensor("output")) * SumAlongDim(a, Gradient(a));
}

}  // namespace

std::vector<Lowering> ActivationGradientLowerings() {
  constexpr std::string_view kOfResult = "Tensor grad_output, Tensor output";
  constexpr std::string_view kAlongDim =
      "Tensor grad_output, Tensor output, int dim, ScalarType input_dtype";
  return {
      {"threshold_backward",
       "Tensor grad_output, Tensor self, Scalar threshold", Threshold},
      {"hardtanh_backward",
       "Tensor grad_output, Tensor self, Scalar min_val, Scalar max_val",
       HardTanh},
      {"leaky_relu_backward",
       "Tensor grad_output, Tensor self, Scalar negative_slope, "
       "bool self_is_result",
       LeakyRelu},
      {"sigmoid_backward", kOfResult, Sigmoid},
      {"tanh_backward", kOfResult, HyperbolicTangent},
      {"silu_backward", "Tensor grad_output, Tensor self", Silu},
      {"gelu_backward", "Tensor grad_output, Tensor self, str approximate=none",
       Gelu},
      {"_softmax_backward_data", kAlongDim, Softmax},
      {"_log_softmax_backward_data", kAlongDim, LogSoftmax},
  };
}

}  // namespace polyloom::torch
