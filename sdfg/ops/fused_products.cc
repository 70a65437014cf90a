#include "sdfg/ops/fused_products.h"

#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

Tensor Activated(const Tensor& x, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const std::string name,
                   attributes.GetOr<std::string>("activation", "none"));
  if (name == "none") return x;
  if (name == "relu") return Maximum(x, ScalarLike(x, 0));
  if (name == "gelu_tanh") return Gelu(x, "tanh");
  return Invalid("the activation ", absl::CEscape(name), " is unknown");
}

Tensor Fused(Tensor (*layer)(const Operands&, const Attributes&),
             Operands inputs, const Attributes& attributes) {
  const DType dtype = inputs[0]->dtype();
  for (std::optional<Tensor>& input : inputs) {
    if (!input) continue;
    if (!IsFloat(dtype) || input->dtype() != dtype) {
      return Invalid("the operands must be floats of one type");
    }
    input = Cast(*input, Widened(dtype));
  }
  const Tensor y = layer(inputs, attributes);
  RETURN_IF_ERROR(y.status());
  const std::optional<Tensor>& residual = inputs[3];
  RETURN_IF_ERROR(RequireType("residual", residual, y.dtype(), y.shape()));
  return Cast(Activated(residual ? y + *residual : y, attributes), dtype);
}

}  // namespace

Tensor FusedLinear(const Operands& inputs, const Attributes& attributes) {
  return Fused(Linear, inputs, attributes);
}

Tensor FusedConvolution(const Operands& inputs, const Attributes& attributes) {
  return Fused(Convolution, inputs, attributes);
}

}  // namespace polyloom::ops
