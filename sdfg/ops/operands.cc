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

Tensor SplitAxis(const Tensor& x, int axis, const SymInt& groups) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank()));
  Shape shape = x.shape();
  // No groups hold no elements, however large each is.
  shape[axis] = shape[axis] == groups ? 1 : FloorDiv(shape[axis], groups);
  shape.insert(shape.begin() + axis, groups);
  return Reshape(x, shape);
}

Tensor MergeAxes(const Tensor& x, int first) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int second, ResolveAxis(first + 1, x.rank()));
  Shape shape = x.shape();
  shape[second] = shape[second - 1] * shape[second];
  shape.erase(shape.begin() + second - 1);
  return Reshape(x, shape);
}

Scalar Count(const SymInt& count, DType dtype) {
  const std::optional<int64_t> constant = count.AsConstant();
  return constant ? Scalar::Of(Literal::Int(dtype, *constant))
                  : Cast(Scalar::Index(count), dtype);
}

}  // namespace polyloom::ops
