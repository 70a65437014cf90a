// Products, convolutions and activations as ONNX Runtime's optimizer fuses
// them. They are taken apart again, and the passes fuse them anew.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using Reals = std::vector<double>;

// The operator `name`, with its attributes in the order of its schema.
Tensor Activated(const Tensor& x, const std::string& name,
                 const Reals& parameters) {
  const auto is = [&](std::string_view op, size_t count) {
    return name == op && parameters.size() == count;
  };
  const auto number = [&](size_t i) { return ScalarLike(x, parameters[i]); };
  if (is("", 0)) return x;
  if (is("Relu", 0)) return Relu(x);
  if (is("Sigmoid", 0)) return ops::Sigmoid(x);
  if (is("Tanh", 0)) return Elementwise(ScalarOp::kTanh, {x});
  if (is("Softplus", 0)) return Softplus(x);
  if (is("Softsign", 0)) return x / (Abs(x) + 1.0);
  if (is("HardSwish", 0)) return x * Ramp(x, 1.0 / 6, 0.5);
  if (is("LeakyRelu", 1)) return ops::LeakyRelu(x, number(0));
  if (is("ThresholdedRelu", 1)) return Where(x > number(0), x, 0);
  if (is("Elu", 1)) return ops::Elu(x, parameters[0], 1, 1);
  if (is("Selu", 2)) return ops::Elu(x, parameters[0], parameters[1], 1);
  if (is("HardSigmoid", 2)) return Ramp(x, parameters[0], parameters[1]);
  if (is("Clip", 2)) return Minimum(Maximum(x, number(0)), number(1));
  return Unsupported("the activation ", Quoted(name), " with ",
                     parameters.size(), " parameters is not supported");
}

Tensor FusedConv(Arguments& a) {
  Tensor y = Convolve(a, a.x(), a["W"], a.Optional("B"));
  if (a.Given("Z")) y = Elementwise(ScalarOp::kAdd, a.Aligned({y, a["Z"]}));
  return Activated(y, a.Text("activation", ""),
                   a.Get<Reals>("activation_params", Reals()));
}

Tensor FusedGemm(Arguments& a) {
  Reals parameters;
  for (const std::string_view name :
       {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (a.Has(name)) parameters.push_back(a.Real(name));
  }
  return Activated(Gemm(a, a["A"], a["B"], a.Optional("C")),
                   a.Text("activation", ""), parameters);
}

// The input "A" or "B" of FusedMatMul, with its transpositions.
Tensor Factor(Arguments& a, std::string_view input) {
  Tensor x = a[input];
  const bool has_rows_first = a.Flag(absl::StrCat("transBatch", input));
  const bool is_transposed = a.Flag(absl::StrCat("trans", input));
  for (int axis = 0; has_rows_first && axis < x.rank() - 2; ++axis) {
    x = Transpose(x, axis, axis + 1);
  }
  return is_transposed && x.rank() > 1 ? Transpose(x, -2, -1) : x;
}

Tensor FusedMatMul(Arguments& a) {
  const double alpha = a.Real("alpha", 1);
  const Tensor y = Matmul(a, Factor(a, "A"), Factor(a, "B"));
  return alpha == 1 ? y : y * alpha;
}

Tensor BiasGelu(Arguments& a) {
  return ops::Gelu(Biased(a, a["A"], a["B"]), "none");
}

Tensor FastGelu(Arguments& a) {
  return ops::Gelu(Biased(a, a.x(), a.Optional("bias")), "tanh");
}

Tensor QuickGelu(Arguments& a) {
  const double alpha = a.Real("alpha", 1.702F);
  return a.x() * ops::Sigmoid(alpha == 1 ? a.x() : a.x() * alpha);
}

}  // namespace

std::vector<Lowering> FusedLayerLowerings() {
  return {
      {"com.microsoft.FusedConv", kAnyOpset, "X W B? Z?", FusedConv},
      {"com.microsoft.FusedGemm", kAnyOpset, "A B C?", FusedGemm},
      {"com.microsoft.FusedMatMul", kAnyOpset, "A B", FusedMatMul},
      {"com.microsoft.Gelu", kAnyOpset, "X",
       +[](Arguments& a) { return ops::Gelu(a.x(), "none"); }},
      {"com.microsoft.BiasGelu", kAnyOpset, "A B", BiasGelu},
      {"com.microsoft.FastGelu", kAnyOpset, "X bias?", FastGelu},
      {"com.microsoft.QuickGelu", kAnyOpset, "X", QuickGelu},
  };
}

}  // namespace polyloom::onnx
