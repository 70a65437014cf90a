#include "frontends/torch/aten/constant_pad.h"

#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {

Tensor ConstantPad(const Arguments& a) {
  const Tensor x = a.self();
  Shape amounts = a.sizes("pad");
  if (amounts.size() > 2 * x.shape().size()) {
    return Invalid("it pads more axes than there are");
  }
  amounts.resize(2 * x.shape().size());
  Shape before;
  Shape after;
  for (auto pair = amounts.rbegin(); pair != amounts.rend(); pair += 2) {
    after.push_back(pair[0]);
    before.push_back(pair[1]);
  }
  const Tensor fill =
      Convert(a.optional_tensor("value").value_or(ScalarLike(x, 0)), x.dtype());
  if (fill.element().op() == ScalarOp::kLiteral) {
    return Pad(x, before, after, fill.element().literal());
  }
  const Tensor inside =
      Pad(a.builder().Fill(x.shape(), Literal::Int(DType::kBool, 1)), before,
          after, Literal::Int(DType::kBool, 0));
  return Where(inside, Pad(x, before, after, Literal::Int(x.dtype(), 0)), fill);
}

}  // namespace polyloom::torch
