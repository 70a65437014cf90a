// ONNX Runtime's operators on codes of 8 bits. Each is the ordinary layer
// between a dequantization and a quantization; the passes multiply the codes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/quantization.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// The codes of `y`, which have the type of the input `result.codes` unless a
// zero point has another.
Tensor Requantized(const Arguments& a, const Tensor& y,
                   const QuantizedInput& result) {
  return ops::Quantized(y / OneNumber(a, result.scale),
                        a.Given(result.zero) ? OneNumber(a, result.zero)
                                             : ScalarLike(a[result.codes], 0));
}

template <ScalarOp kOp>
Tensor Binary(Arguments& a) {
  const std::vector<Tensor> both =
      a.Aligned({RealNumbers(a, {"A", "A_scale", "A_zero_point"}),
                 RealNumbers(a, {"B", "B_scale", "B_zero_point"})});
  return Requantized(a, Elementwise(kOp, both),
                     {"A", "C_scale", "C_zero_point"});
}

Tensor Sigmoid(Arguments& a) {
  const Tensor x = RealNumbers(a, {"X", "X_scale", "X_zero_point"});
  return Requantized(a, ops::Sigmoid(x), {"X", "Y_scale", "Y_zero_point"});
}

Tensor LeakyRelu(Arguments& a) {
  const Tensor x = RealNumbers(a, {"X", "X_scale", "X_zero_point"});
  return Requantized(a,
                     ops::LeakyRelu(x, ScalarLike(x, a.Real("alpha", 0.01F))),
                     {"X", "Y_scale", "Y_zero_point"});
}

Tensor Softmax(Arguments& a) {
  const Tensor x = RealNumbers(a, {"X", "X_scale", "x_zero_point"});
  return Requantized(a, SoftmaxOfOpset(x, a.Int("axis", -1), a.Int("opset")),
                     {"X", "y_scale", "y_zero_point"});
}

Tensor Selected(Arguments& a) {
  const std::vector<Tensor> operands = a.Aligned(
      {a["condition"], RealNumbers(a, {"X", "x_scale", "x_zero_point"}),
       RealNumbers(a, {"Y", "y_scale", "y_zero_point"})});
  return Requantized(a, Elementwise(ScalarOp::kSelect, operands),
                     {"X", "z_scale", "z_zero_point"});
}

// Each part comes as three inputs: its codes, its scale and its zero point.
Tensor Concat(Arguments& a) {
  const std::vector<Tensor> all = a.All();
  if (all.size() % 3 != 2) {
    return Invalid("each part needs a scale and a zero point");
  }
  std::vector<Tensor> parts;
  for (size_t i = 2; i < all.size(); i += 3) {
    if (Product(all[i + 1].shape()) != 1 || Product(all[i + 2].shape()) != 1) {
      return Invalid("each part must have one scale and one zero point");
    }
    const Tensor part = ops::Dequantized(all[i], Reshape(all[i + 1], {}),
                                         Reshape(all[i + 2], {}));
    parts.push_back(
        Requantized(a, part, {"inputs", "Y_scale", "Y_zero_point"}));
  }
  return Join(a, parts, a.Int("axis"));
}

Tensor MoveAxis(const Tensor& x, int from, int to) {
  Axes order = AxesFrom(x, 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Permute(x, order);
}

template <bool kIsGlobal>
Tensor Pool(Arguments& a) {
  Tensor x = RealNumbers(a, {"X", "x_scale", "x_zero_point"});
  RETURN_IF_ERROR(x.status());
  if (x.rank() < 3) return Invalid("a ", ops::Describe(a.x()), " is no image");
  const int channels = a.Flag("channels_last") ? x.rank() - 1 : 1;
  x = MoveAxis(x, channels, 1);
  const Tensor y = kIsGlobal ? GlobalAveragePool(x) : AveragePool(a, x);
  RETURN_IF_ERROR(y.status());
  return Requantized(a, MoveAxis(y, 1, channels),
                     {"X", "y_scale", "y_zero_point"});
}

Tensor QuantizedGemm(Arguments& a) {
  if (a.Has("beta")) return Invalid("it has no attribute 'beta'");
  const Tensor right = RealNumbers(a, {"B", "b_scale", "b_zero_point"},
                                   a.Flag("transB") ? 0 : 1);
  RETURN_IF_ERROR(right.status());
  std::optional<Tensor> added = a.Optional("C");
  if (added) {  // It is in the units of the sums of codes.
    added = ops::Dequantized(*added, OneNumber(a, "a_scale") *
                                         Reshape(a["b_scale"], {-1}) *
                                         a.Real("alpha", 1));
  }
  Tensor y =
      Gemm(a, RealNumbers(a, {"A", "a_scale", "a_zero_point"}), right, added);
  if (a.Given("y_scale") != a.Given("y_zero_point")) {
    return Invalid(
        "its result needs both a scale and a zero point, or neither");
  }
  if (!a.Given("y_scale")) return y;
  return Requantized(a, y, {"A", "y_scale", "y_zero_point"});
}

// `left` times the input "B", plus the input "bias".
Tensor TimesWeight(const Arguments& a, const Tensor& left) {
  const Tensor right = RealNumbers(a, {"B", "b_scale", "b_zero_point"}, -1);
  std::optional<Tensor> bias = a.Optional("bias");
  if (bias) bias = Wide(*bias);
  return Cast(Biased(a, Matmul(a, left, right), bias), a["b_scale"].dtype());
}

Tensor ProductToFloat(Arguments& a) {
  return TimesWeight(a, RealNumbers(a, {"A", "a_scale", "a_zero_point"}));
}

Tensor DynamicProduct(Arguments& a) {
  const auto [codes, scale, zero] = QuantizeToFit(a.x());
  return TimesWeight(
      a, ops::Dequantized(a.builder().Materialize(codes), scale, zero));
}

}  // namespace

std::vector<Lowering> QuantizedLayerLowerings() {
  constexpr std::string_view kBinary =
      "A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?";
  constexpr std::string_view kUnary =
      "X X_scale X_zero_point? Y_scale Y_zero_point?";
  constexpr std::string_view kPool =
      "X x_scale x_zero_point? y_scale y_zero_point?";
  return {
      {"com.microsoft.QLinearAdd", kAnyOpset, kBinary, Binary<ScalarOp::kAdd>},
      {"com.microsoft.QLinearMul", kAnyOpset, kBinary, Binary<ScalarOp::kMul>},
      {"com.microsoft.QLinearSigmoid", kAnyOpset, kUnary, Sigmoid},
      {"com.microsoft.QLinearLeakyRelu", kAnyOpset, kUnary, LeakyRelu},
      {"com.microsoft.QLinearSoftmax", kAnyOpset,
       "X X_scale x_zero_point? y_scale y_zero_point", Softmax},
      {"com.microsoft.QLinearWhere", kAnyOpset,
       "condition X x_scale x_zero_point Y y_scale y_zero_point z_scale "
       "z_zero_point",
       Selected},
      {"com.microsoft.QLinearConcat", kAnyOpset, "Y_scale Y_zero_point inputs*",
       Concat},
      {"com.microsoft.QLinearAveragePool", kAnyOpset, kPool, Pool<false>},
      {"com.microsoft.QLinearGlobalAveragePool", kAnyOpset, kPool, Pool<true>},

      {"com.microsoft.QGemm", kAnyOpset,
       "A a_scale a_zero_point B b_scale b_zero_point C? y_scale? "
       "y_zero_point?",
       QuantizedGemm},
      {"com.microsoft.MatMulIntegerToFloat", kAnyOpset,
       "A B a_scale b_scale a_zero_point? b_zero_point? bias?", ProductToFloat,
       "More than one scale for `A`"},
      {"com.microsoft.DynamicQuantizeMatMul", kAnyOpset,
       "A B b_scale b_zero_point? bias?", DynamicProduct},
  };
}

}  // namespace polyloom::onnx
