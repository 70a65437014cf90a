#include "frontends/torch/aten/promotion.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

int Category(DType dtype) {
  if (IsFloat(dtype)) return 2;
  return IsInteger(dtype) ? 1 : 0;
}

// The claims of operands on the type of a result.
class Claims {
 public:
  void AddNumber(DType dtype) {
    Add(kNumber, IsFloat(dtype) ? DType::kFloat32 : dtype);
  }
  void AddTensor(const TensorMeta& meta) {
    Add(meta.shape.empty() ? kRankZero : kDimensioned, meta.dtype);
  }

  // A weaker claim wins only with a higher category.
  DType Winner() const {
    DType result = DType::kBool;
    for (const std::optional<DType>& dtype : types_) {
      if (dtype && Category(*dtype) >= Category(result)) result = *dtype;
    }
    return result;
  }

 private:
  // From the weakest to the strongest.
  enum Priority : uint8_t { kNumber, kRankZero, kDimensioned, kPriorityCount };

  void Add(Priority priority, DType dtype) {
    types_[priority] = PromoteTypes(types_[priority].value_or(dtype), dtype);
  }

  std::array<std::optional<DType>, kPriorityCount> types_;
};

}  // namespace

DType PromoteTypes(DType a, DType b) {
  if (Category(a) != Category(b)) return Category(a) > Category(b) ? a : b;
  if (ByteSize(a) != ByteSize(b)) return ByteSize(a) > ByteSize(b) ? a : b;
  if (a == b) return a;
  // The halves, or int8 and uint8. PyTorch does not mix wider unsigned types.
  return IsFloat(a) ? DType::kFloat32 : DType::kInt16;
}

DType ResultType(const Arguments& arguments,
                 const std::vector<std::string>& names) {
  Claims claims;
  for (const std::string& name : names) {
    if (!arguments.has(name)) continue;
    if (const TensorMeta* meta = arguments.meta(name)) {
      claims.AddTensor(*meta);
    } else {
      claims.AddNumber(arguments.tensor(name).dtype());
    }
  }
  return claims.Winner();
}

DType FloatType(DType dtype) {
  return IsFloat(dtype) ? dtype : DType::kFloat32;
}

Tensor Convert(const Tensor& x, DType dtype) {
  RETURN_IF_ERROR(x.status());
  const Scalar& element = x.element();
  if (IsHalf(dtype) && element.op() == ScalarOp::kCast && IsFloat(x.dtype()) &&
      element.operands()[0].dtype() == dtype) {
    return {x.builder(), x.shape(), element.operands()[0]};
  }
  // A float beyond the range of a small integer wraps, as it does in eager.
  if (IsFloat(x.dtype()) && IsInteger(dtype) && ByteSize(dtype) < 4) {
    return Convert(Convert(x, DType::kInt64), dtype);
  }
  if (element.op() != ScalarOp::kLiteral) return Cast(x, dtype);
  const Literal& value = element.literal();
  return x.builder().Fill(
      x.shape(), IsFloat(x.dtype()) ? Literal::Float(dtype, value.AsDouble())
                                    : Literal::Int(dtype, value.AsInt()));
}

Tensor ComputeAs(const Tensor& x, DType dtype) {
  return Convert(Convert(x, dtype), Widened(dtype));
}

Tensor AsFloat(const Tensor& x) { return ComputeAs(x, FloatType(x.dtype())); }

Tensor Promoted(const Arguments& arguments, const std::string& name,
                const std::vector<std::string>& names) {
  return ComputeAs(arguments.tensor(name), ResultType(arguments, names));
}

std::pair<Tensor, Tensor> Promoted(const Arguments& arguments) {
  return {Promoted(arguments, "self", {"self", "other"}),
          Promoted(arguments, "other", {"self", "other"})};
}

std::pair<Tensor, Tensor> PromotedToFloat(const Arguments& arguments) {
  const DType dtype = FloatType(ResultType(arguments, {"self", "other"}));
  return {ComputeAs(arguments.self(), dtype),
          ComputeAs(arguments.tensor("other"), dtype)};
}

// A layer has the type of its `input`, even beside weights of float32.
std::optional<DType> HalfResultType(const Arguments& arguments) {
  Claims claims;
  for (const auto& [name, operand] : arguments.operands()) {
    claims.AddTensor(operand.meta);
  }
  const DType dtype = arguments.dtype_or(arguments.has("input")
                                             ? ResultType(arguments, {"input"})
                                             : claims.Winner());
  return IsHalf(dtype) ? std::optional(dtype) : std::nullopt;
}

}  // namespace polyloom::torch
