// Activation functions, and dropout as inference sees it.

#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// The Scalar argument `name`, with the type of `self`.
Tensor Parameter(const Arguments& a, const std::string& name) {
  return Convert(a.tensor(name), a.self().dtype());
}

Tensor Relu(const Arguments& a) {
  return Maximum(a.self(), ScalarLike(a.self(), 0));
}

Tensor Relu6(const Tensor& x) {
  return Minimum(Maximum(x, ScalarLike(x, 0)), ScalarLike(x, 6));
}

Tensor HardTanh(const Arguments& a) {
  return Minimum(Maximum(a.self(), Parameter(a, "min_val")),
                 Parameter(a, "max_val"));
}

Tensor ChannelwiseLeaky(const Arguments& a) {
  const Tensor x = a.self();
  const Tensor weight = a.tensor("weight");
  return ops::LeakyRelu(x, x.rank() < 2 ? Reshape(weight, {})
                                        : ops::AlongAxis(weight, 1, x.rank()));
}

Tensor MeanLeaky(const Arguments& a) {
  if (a.flag("training")) {
    return Unsupported("training mode is not supported");
  }
  return ops::LeakyRelu(
      a.self(), ScalarLike(a.self(), (a.real("lower") + a.real("upper")) / 2));
}

Tensor Selu(const Arguments& a) {
  return ops::Elu(a.self(), 1.6732632423543772, 1.0507009873554805, 1);
}

Tensor Threshold(const Arguments& a) {
  return Where(a.self() <= Parameter(a, "threshold"), Parameter(a, "value"),
               a.self());
}

Tensor Lambda(const Arguments& a) {
  return ComputeAs(a.tensor("lambd"), ResultType(a, {"self"}));
}

Tensor HardShrink(const Arguments& a) {
  return Where(Abs(a.self()) <= Lambda(a), 0, a.self());
}

Tensor SoftShrink(const Arguments& a) {
  const Tensor x = a.self();
  const Tensor lambda = Parameter(a, "lambd");
  return Where(x > lambda, x - lambda, Where(x < -lambda, x + lambda, x * 0.0));
}

Tensor LogSigmoid(const Arguments& a) {
  const Tensor x = a.self();
  return Minimum(x, ScalarLike(x, 0)) - Log1p(Exp(-Abs(x)));
}

// The second result is what the derivative reads.
Results LogSigmoidAndBuffer(const Arguments& a) {
  return std::vector{LogSigmoid(a), Exp(-Abs(a.self()))};
}

Tensor Silu(const Arguments& a) { return a.self() / (Exp(-a.self()) + 1.0); }

Tensor HardSigmoid(const Arguments& a) { return Relu6(a.self() + 3.0) / 6.0; }

Tensor HardSwish(const Arguments& a) {
  return a.self() * Relu6(a.self() + 3.0) / 6.0;
}

Tensor Softplus(const Arguments& a) {
  const Tensor scaled = Scaled(a.self(), a, "beta");
  return Where(scaled > Parameter(a, "threshold"), a.self(),
               Log1p(Exp(scaled)) / Parameter(a, "beta"));
}

Tensor Mish(const Arguments& a) {
  return a.self() * Tanh(Log1p(Exp(a.self())));
}

Tensor Glu(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  const Tensor x = AtLeast1d(a.self());
  const SymInt half = FloorDiv(x.shape()[axis], 2);
  return Slice(x, axis, 0, half) * ops::Sigmoid(Slice(x, axis, half, 2 * half));
}

Tensor AlongDim(std::string_view op, const Arguments& a) {
  const Tensor x = ComputeAs(a.self(), a.dtype_or(a.self().dtype()));
  return Reshape(CallOne(op, {AtLeast1d(x)}, {{"axis", a.integer("dim")}}),
                 x.shape());
}

Tensor Softmax(const Arguments& a) { return AlongDim("softmax", a); }
Tensor LogSoftmax(const Arguments& a) { return AlongDim("log_softmax", a); }

Tensor Dropout(const Arguments& a) {
  if ((a.has("train") && !a.flag("train")) || a.real("p") == 0) {
    return a.tensor(a.has("self") ? "self" : "input");
  }
  return Unsupported("training mode is not supported");
}

Results DropoutAndMask(const Arguments& a) {
  const Tensor y = Dropout(a);
  RETURN_IF_ERROR(y.status());
  return std::vector{
      y, a.builder().Fill(y.shape(), Literal::Int(DType::kBool, 1))};
}

}  // namespace

std::vector<Lowering> ActivationLowerings() {
  constexpr std::string_view kAlongDim =
      "Tensor self, int dim, ScalarType? dtype=None";
  constexpr std::string_view kWeighted = "Tensor self, Tensor weight";
  constexpr std::string_view kShrinking = "Tensor self, Scalar lambd=0.5";
  return {
      {"relu", kUnary, Relu},
      {"relu6", kUnary, +[](const Arguments& a) { return Relu6(a.self()); }},
      {"hardtanh", "Tensor self, Scalar min_val=-1, Scalar max_val=1",
       HardTanh},
      {"leaky_relu", "Tensor self, Scalar negative_slope=0.01",
       +[](const Arguments& a) {
         return ops::LeakyRelu(a.self(), Parameter(a, "negative_slope"));
       }},
      {"prelu", kWeighted, ChannelwiseLeaky},
      {"_prelu_kernel", kWeighted,
       +[](const Arguments& a) {
         return ops::LeakyRelu(a.self(), a.tensor("weight"));
       }},
      {"rrelu",
       "Tensor self, float lower=0.125, float upper=0.3333333333333333, "
       "bool training=False",
       MeanLeaky},
      {"elu", "Tensor self, float alpha=1, float scale=1, float input_scale=1",
       +[](const Arguments& a) {
         return ops::Elu(a.self(), a.real("alpha"), a.real("scale"),
                         a.real("input_scale"));
       }},
      {"celu", "Tensor self, float alpha=1",
       +[](const Arguments& a) {
         return ops::Elu(a.self(), a.real("alpha"), 1, 1 / a.real("alpha"));
       }},
      {"selu", kUnary, Selu},
      {"threshold", "Tensor self, Scalar threshold, Scalar value", Threshold},
      {"hardshrink", kShrinking, HardShrink},
      {"softshrink", kShrinking, SoftShrink},

      {"sigmoid special_expit", kUnary,
       +[](const Arguments& a) { return ops::Sigmoid(AsFloat(a.self())); }},
      {"log_sigmoid", kUnary, LogSigmoid},
      {"log_sigmoid_forward", kUnary, LogSigmoidAndBuffer},
      {"silu", kUnary, Silu},
      {"hardsigmoid", kUnary, HardSigmoid},
      {"hardswish", kUnary, HardSwish},
      {"softplus", "Tensor self, Scalar beta=1, Scalar threshold=20", Softplus},
      {"mish", kUnary, Mish},
      {"gelu", "Tensor self, str approximate=none",
       +[](const Arguments& a) {
         return ops::Gelu(a.self(), a.text("approximate"));
       }},
      {"glu", "Tensor self, int dim=-1", Glu},
      {"softmax.int _softmax special_softmax", kAlongDim, Softmax},
      {"log_softmax.int _log_softmax special_log_softmax", kAlongDim,
       LogSoftmax},

      {"dropout feature_dropout alpha_dropout feature_alpha_dropout",
       "Tensor input, float p, bool train", Dropout, Aliasing::kAlways},
      {"dropout_ feature_dropout_ alpha_dropout_ feature_alpha_dropout_",
       "Tensor self, float p, bool train", Dropout, Aliasing::kAlways},
      {"native_dropout", "Tensor input, float p, bool? train", DropoutAndMask},
  };
}

}  // namespace polyloom::torch
