#include "frontends/torch/aten/promotion.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

int Category(DType dtype) {
  if (IsFloat(dtype)) return 2;
  return IsInteger(dtype) ? 1 : 0;
}

// From the weakest claim on the result's type to the strongest.
enum Priority : uint8_t { kNumber, kRankZero, kDimensioned, kPriorityCount };

}  // namespace

DType PromoteTypes(DType a, DType b) {
  if (Category(a) != Category(b)) return Category(a) > Category(b) ? a : b;
  if (ByteSize(a) != ByteSize(b)) return ByteSize(a) > ByteSize(b) ? a : b;
  // int8 and uint8; PyTorch does not mix the wider unsigned types.
  return a == b ? a : DType::kInt16;
}

DType ResultType(const Arguments& arguments,
                 const std::vector<std::string>& names) {
  std::array<std::optional<DType>, kPriorityCount> types;
  for (const std::string& name : names) {
    if (!arguments.has(name)) continue;
    const Tensor x = arguments.tensor(name);
    Priority priority = x.rank() == 0 ? kRankZero : kDimensioned;
    DType dtype = x.dtype();
    if (arguments.meta(name) == nullptr) {
      priority = kNumber;
      if (IsFloat(dtype)) dtype = DType::kFloat32;
    }
    types[priority] = PromoteTypes(types[priority].value_or(dtype), dtype);
  }
  // A weaker claim wins only with a higher category.
  DType result = DType::kBool;
  for (const std::optional<DType>& dtype : types) {
    if (dtype && Category(*dtype) >= Category(result)) result = *dtype;
  }
  return result;
}

DType FloatType(DType dtype) {
  return IsFloat(dtype) ? dtype : DType::kFloat32;
}

Tensor Convert(const Tensor& x, DType dtype) {
  RETURN_IF_ERROR(x.status());
  if (x.element().op() != ScalarOp::kLiteral) return Cast(x, dtype);
  const Literal& value = x.element().literal();
  return x.builder().Fill(
      x.shape(), IsFloat(x.dtype()) ? Literal::Float(dtype, value.AsDouble())
                                    : Literal::Int(dtype, value.AsInt()));
}

}  // namespace polyloom::torch
