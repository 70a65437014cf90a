// Activation functions, and dropout as inference sees it.

#include <numbers>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor Relu(const Arguments& a) {
  return Maximum(a.self(), ScalarLike(a.self(), 0));
}

Tensor Relu6(const Tensor& x) {
  return Minimum(Maximum(x, ScalarLike(x, 0)), ScalarLike(x, 6));
}

Tensor HardTanh(const Arguments& a) {
  const DType dtype = a.self().dtype();
  return Minimum(Maximum(a.self(), Convert(a.tensor("min_val"), dtype)),
                 Convert(a.tensor("max_val"), dtype));
}

Tensor LeakyRelu(const Arguments& a) {
  const Tensor x = a.self();
  return Where(Elementwise(ScalarOp::kLt, {ScalarLike(x, 0), x}), x,
               x * a.real("negative_slope"));
}

Tensor Sigmoid(const Arguments& a) {
  return 1.0 / (Exp(-Convert(a.self(), FloatType(a.self().dtype()))) + 1.0);
}

Tensor Silu(const Arguments& a) { return a.self() / (Exp(-a.self()) + 1.0); }

Tensor HardSigmoid(const Arguments& a) { return Relu6(a.self() + 3.0) / 6.0; }

Tensor HardSwish(const Arguments& a) {
  return a.self() * Relu6(a.self() + 3.0) / 6.0;
}

Tensor Gelu(const Arguments& a) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Tensor x = a.self();
  const Tensor step =
      a.text("approximate") == "tanh"
          ? Elementwise(ScalarOp::kTanh,
                        {(x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi)})
          : Elementwise(ScalarOp::kErf, {x * (1 / sqrt2)});
  return x * 0.5 * (step + 1.0);
}

// PyTorch lets a tensor of rank 0 have an axis.
Tensor AlongDim(std::string_view op, const Arguments& a) {
  const Tensor x = Convert(a.self(), a.dtype_or(a.self().dtype()));
  const Attributes attributes = {{"axis", a.integer("dim")}};
  if (x.rank() > 0) return CallOne(op, {x}, attributes);
  return Squeeze(CallOne(op, {Unsqueeze(x, 0)}, attributes), {0});
}

Tensor Softmax(const Arguments& a) { return AlongDim("softmax", a); }
Tensor LogSoftmax(const Arguments& a) { return AlongDim("log_softmax", a); }

Tensor Dropout(const Arguments& a) {
  if ((a.has("train") && !a.flag("train")) || a.real("p") == 0) {
    return a.tensor(a.has("self") ? "self" : "input");
  }
  return Unsupported("training mode is not supported; call model.eval()");
}

}  // namespace

std::vector<Lowering> ActivationLowerings() {
  constexpr std::string_view kOne = "Tensor self";
  constexpr std::string_view kAlongDim =
      "Tensor self, int dim, ScalarType? dtype=None";
  return {
      {"relu", kOne, Relu},
      {"relu6", kOne, +[](const Arguments& a) { return Relu6(a.self()); }},
      {"hardtanh", "Tensor self, Scalar min_val=-1, Scalar max_val=1",
       HardTanh},
      {"leaky_relu", "Tensor self, float negative_slope=0.01", LeakyRelu},
      {"sigmoid", kOne, Sigmoid},
      {"silu", kOne, Silu},
      {"hardsigmoid", kOne, HardSigmoid},
      {"hardswish", kOne, HardSwish},
      {"gelu", "Tensor self, str approximate=none", Gelu},
      {"softmax.int _softmax", kAlongDim, Softmax},
      {"log_softmax.int _log_softmax", kAlongDim, LogSoftmax},
      {"dropout feature_dropout", "Tensor input, float p, bool train", Dropout,
       Aliasing::kAlways},
      {"dropout_ feature_dropout_", "Tensor self, float p, bool train", Dropout,
       Aliasing::kAlways},
      {"native_dropout", "Tensor input, float p, bool? train", Dropout},
  };
}

}  // namespace polyloom::torch
