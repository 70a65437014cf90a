#include "frontends/torch/aten/constant_pad.h"

#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {

absl::StatusOr<Padding> PaddingOf(const Tensor& x, Shape amounts) {
  if (amounts.size() > 2 * x.shape().size() || amounts.size() % 2 != 0) {
    return Invalid("it takes two amounts for each axis that it pads");
  }
  amounts.resize(2 * x.shape().size());
  Padding padding;
  for (auto pair = amounts.rbegin(); pair != amounts.rend(); pair += 2) {
    padding.after.push_back(pair[0]);
    padding.before.push_back(pair[1]);
  }
  return padding;
}

Tensor ConstantPad(const Arguments& a) {
  const Tensor x = a.self();
  ASSIGN_OR_RETURN(const Padding padding, PaddingOf(x, a.sizes("pad")));
  const auto& [before, after] = padding;
  const Tensor fill =
      Convert(a.optional_tensor("value").value_or(ScalarLike(x, 0)), x.dtype());
  return ops::PadWith(x, before, after, fill);
}

}  // namespace polyloom::torch
