#include "frontends/onnx/lowering/narrow_types.h"

#include <optional>
#include <string_view>

#include "frontends/onnx/lowering/float8.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// One byte for each element.
Tensor BitsOf(const Arguments& a, const Value::Narrow& narrow) {
  Tensor bytes = a.Read(*narrow.bytes);
  if (!narrow.packed_shape) return bytes;
  const Shape shape(narrow.packed_shape->begin(), narrow.packed_shape->end());
  RETURN_IF_ERROR(CheckModelRank(shape.size()));
  if (bytes.rank() > 1) return Unpacked(bytes, 4, shape.back());
  return Reshape(Unpacked(bytes, 4, Product(shape)), shape);
}

}  // namespace

std::optional<NarrowType> NarrowTypeOf(const Arguments& a,
                                       std::string_view input) {
  const auto* narrow = a.value(input).As<Value::Narrow>();
  return narrow == nullptr ? std::nullopt : std::optional(narrow->type);
}

Tensor Decoded(const Arguments& a, std::string_view input) {
  const auto* narrow = a.value(input).As<Value::Narrow>();
  if (narrow == nullptr) return a[input];
  Tensor bits = BitsOf(a, *narrow);
  if (narrow->type == NarrowType::kUint4) return bits;
  if (narrow->type == NarrowType::kInt4) {  // Extends the sign.
    return Cast(bits ^ ScalarLike(bits, 8), DType::kInt8) - 8.0;
  }
  return FromFloat8(bits, narrow->type);
}

Tensor EncodedResult(Arguments& a, const Tensor& x, NarrowType type) {
  a.set_narrow_result(type);
  const bool saturates = a.Flag("saturate", true);
  if (HasFourBits(type)) {
    const Tensor whole = IsFloat(x.dtype()) ? Cast(x, DType::kInt32) : x;
    const Tensor bits = Cast(whole, DType::kUint8);
    return bits & ScalarLike(bits, 15);
  }
  const Saturation saturation = !saturates ? Saturation::kNone
                                : a.opset() < 24
                                    ? Saturation::kUnlessUnsignedZero
                                    : Saturation::kAll;
  return ToFloat8(Cast(x, DType::kFloat32), type, saturation);
}

Tensor Unpacked(const Tensor& bytes, int bits, const SymInt& count) {
  RETURN_IF_ERROR(bytes.status());
  const int per_byte = 8 / bits;
  Shape shape = bytes.shape();
  shape.back() = count;
  return bytes.builder().Compute(shape, [&](Indices indices) {
    const SymInt field = Mod(indices.back(), per_byte);
    indices.back() = FloorDiv(indices.back(), per_byte);
    Scalar byte = bytes(indices);
    if (per_byte == 1) return byte;
    const Scalar shifted = Scalar::Apply(
        ScalarOp::kShr, {byte, ops::Count(field * bits, byte.dtype())});
    return Scalar::Apply(ScalarOp::kAnd,
                         {shifted, LiteralLike(byte, (1 << bits) - 1)});
  });
}

}  // namespace polyloom::onnx
