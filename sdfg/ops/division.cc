#include "sdfg/ops/division.h"

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {

absl::Status CheckDivisor(const Tensor& x, const Tensor& y) {
  RETURN_IF_ERROR(y.status());
  const Scalar& divisor = y.element();
  const SymInt count = Product(x.shape());
  if (IsFloat(y.dtype()) || count == 0 ||
      (divisor.op() == ScalarOp::kLiteral && divisor.literal().AsInt() != 0)) {
    return absl::OkStatus();
  }
  return y.builder().Require(~Equal(y, 0) | Equal(SizeLike(y, count), 0),
                             "an integer is divided by zero");
}

Tensor FlooredRemainder(const Tensor& x, const Tensor& y) {
  const Tensor rest = Elementwise(ScalarOp::kRem, {x, y});
  return Where(~Equal(rest, 0) & ((rest < 0) ^ (y < 0)), rest + y, rest);
}

}  // namespace polyloom::ops
