// Matrix products, and other sums of products.

#include <cmath>
#include <optional>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

Tensor Scaled(const Tensor& x, double factor) {
  if (factor == 1) return x;
  if (!IsFloat(x.dtype()) && factor != std::round(factor)) {
    return Unsupported("integers cannot be scaled by ", factor);
  }
  return x * factor;
}

Tensor Einsum(Arguments& a) {
  const std::vector<Tensor> factors = a.All();
  return CallOne("einsum", {factors.begin(), factors.end()},
                 {{"equation", a.Text("equation")}});
}

}  // namespace

std::vector<Lowering> ProductLowerings() {
  return {
      {"MatMul", 1, "A B",
       +[](Arguments& a) { return Matmul(a, a["A"], a["B"]); }},
      {"Gemm", 7, "A B C?",
       +[](Arguments& a) { return Gemm(a, a["A"], a["B"], a.Optional("C")); }},
      {"Einsum", 12, "Inputs*", Einsum},
  };
}

Tensor Gemm(Arguments& a, const Tensor& left, const Tensor& right,
            const std::optional<Tensor>& added) {
  RETURN_IF_ERROR(left.status());
  RETURN_IF_ERROR(right.status());
  const int rank = left.rank();
  if ((a.opset() < 29 ? rank != 2 : rank < 1) || right.rank() != 2) {
    return Invalid("cannot multiply a ", ops::Describe(left), " by a ",
                   ops::Describe(right));
  }
  const Tensor weight = a.Flag("transB") ? right : Transpose(right, 0, 1);
  const bool is_transposed = a.Flag("transA") && rank > 1;
  const Tensor x = a.Conform(is_transposed ? Transpose(left, -2, -1) : left, -1,
                             weight.shape()[1]);
  const double alpha = a.Real("alpha", 1);
  const double beta = a.Real("beta", 1);
  const std::optional<Tensor> bias = beta == 0 ? std::nullopt : added;
  if (bias && alpha == 1 && beta == 1 &&
      bias->shape() == Shape{weight.shape()[0]}) {
    return CallOne("linear", {x, weight, bias});
  }
  Tensor y = Scaled(CallOne("linear", {x, weight}), alpha);
  if (!bias) return y;
  return y + Expand(a.Aligned({y, Scaled(*bias, beta)}).back(), y.shape());
}

}  // namespace polyloom::onnx
