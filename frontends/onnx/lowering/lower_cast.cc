// Conversions between types.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/narrow_types.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

Tensor CastTo(Arguments& a, DType dtype) {
  // These are about casts to floats of 8 bits.
  a.Ignore("saturate");
  a.Ignore("round_mode");
  return Cast(Decoded(a, "input"), dtype);
}

Tensor CastTo(Arguments& a, NarrowType type) {
  a.Ignore("round_mode");  // It is about float8e8m0.
  return EncodedResult(a, Decoded(a, "input"), type);
}

Tensor Convert(Arguments& a) {
  const int64_t number = a.Int("to");
  if (const auto narrow = NarrowTypeNumbered(number)) return CastTo(a, *narrow);
  ASSIGN_OR_RETURN(const DType dtype, ElementType(number));
  return CastTo(a, dtype);
}

Tensor ConvertLike(Arguments& a) {
  if (const auto narrow = NarrowTypeOf(a, "target_type")) {
    return CastTo(a, *narrow);
  }
  const Tensor like = a["target_type"];
  RETURN_IF_ERROR(like.status());
  return CastTo(a, like.dtype());
}

Tensor Reinterpret(Arguments& a) {
  ASSIGN_OR_RETURN(const DType dtype, ElementType(a.Int("to")));
  const Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  if (ByteSize(dtype) == 1 && ByteSize(x.dtype()) == 1) return Cast(x, dtype);
  ASSIGN_OR_RETURN(Scalar bits,
                   Scalar::TryApply(ScalarOp::kBitcast, {x.element()}, dtype));
  return {a.builder(), x.shape(), std::move(bits)};
}

}  // namespace

std::vector<Lowering> CastLowerings() {
  return {
      {"Cast", 6, "input", Convert},
      {"CastLike", 15, "input target_type", ConvertLike},
      {"BitCast", 26, "input", Reinterpret},
  };
}

}  // namespace polyloom::onnx
