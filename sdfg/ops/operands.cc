#include "sdfg/ops/operands.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sdfg/builder/views.h"
#include "sdfg/container.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {

std::string Describe(const Tensor& x) {
  return TypeString(x.dtype(), x.shape());
}

absl::Status RequireFloat(const Tensor& x) {
  if (IsFloat(x.dtype())) return absl::OkStatus();
  return Invalid("the input must hold floats, but is a ", Describe(x));
}

absl::Status RequireType(std::string_view role,
                         const std::optional<Tensor>& operand, DType dtype,
                         const Shape& shape) {
  if (!operand || (operand->dtype() == dtype && operand->shape() == shape)) {
    return absl::OkStatus();
  }
  return Invalid("the ", role, " must be a ", TypeString(dtype, shape),
                 ", not a ", Describe(*operand));
}

Tensor AlongAxis(const Tensor& values, int axis, int rank) {
  Shape shape(rank - axis, 1);
  shape.front() = Product(values.shape());
  return Reshape(values, shape);
}

Scalar Count(const SymInt& count, DType dtype) {
  const std::optional<int64_t> constant = count.AsConstant();
  return constant ? Scalar::Of(Literal::Int(dtype, *constant))
                  : Cast(Scalar::Index(count), dtype);
}

}  // namespace polyloom::ops
