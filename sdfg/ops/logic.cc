#include "sdfg/ops/logic.h"

#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom {

Tensor operator<(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kLt, {a, b});
}
Tensor operator<=(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kLe, {a, b});
}
Tensor Equal(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kEq, {a, b});
}
Tensor IsNan(const Tensor& x) { return Elementwise(ScalarOp::kNe, {x, x}); }

Tensor operator<(const Tensor& a, double b) { return a < ScalarLike(a, b); }
Tensor operator<=(const Tensor& a, double b) { return a <= ScalarLike(a, b); }
Tensor operator>(const Tensor& a, double b) { return a > ScalarLike(a, b); }
Tensor operator>=(const Tensor& a, double b) { return a >= ScalarLike(a, b); }
Tensor Equal(const Tensor& a, double b) { return Equal(a, ScalarLike(a, b)); }

Tensor operator~(const Tensor& x) { return Elementwise(ScalarOp::kNot, {x}); }
Tensor operator&(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kAnd, {a, b});
}
Tensor operator|(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kOr, {a, b});
}
Tensor operator^(const Tensor& a, const Tensor& b) {
  return Elementwise(ScalarOp::kXor, {a, b});
}

Tensor Where(const Tensor& condition, double if_true, const Tensor& if_false) {
  return Where(condition, ScalarLike(if_false, if_true), if_false);
}
Tensor Where(const Tensor& condition, const Tensor& if_true, double if_false) {
  return Where(condition, if_true, ScalarLike(if_true, if_false));
}

Tensor SizeLike(const Tensor& like, const SymInt& size) {
  RETURN_IF_ERROR(like.status());
  return {like.builder(), {}, Scalar::Index(size)};
}

}  // namespace polyloom
