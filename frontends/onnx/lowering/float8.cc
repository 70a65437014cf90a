#include "frontends/onnx/lowering/float8.h"

#include <cmath>
#include <limits>

#include "sdfg/builder/algebra.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

constexpr int kSignBit = 0x80;
constexpr int kMagnitudeBits = 0x7f;
constexpr int kFloat16Mantissa = 10;
constexpr int kFloat16Bias = 15;
constexpr int kFloat32Mantissa = 23;
constexpr int kFloat32Bias = 127;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Format {
  int mantissa;  // Bits.
  int bias;
  // The bits of the largest number. Next come those of infinity, or else NaN.
  int largest;
  // The bits of -0 then stand for NaN.
  bool has_unsigned_zero = false;

  int DroppedBits() const { return kFloat32Mantissa - mantissa; }
  int BiasDifference() const { return (kFloat32Bias - bias) << mantissa; }
  double LeastNormal() const { return std::ldexp(1, 1 - bias); }
  double LeastSubnormal() const { return std::ldexp(LeastNormal(), -mantissa); }
};

Format FormatOf(NarrowType type) {
  switch (type) {
    case NarrowType::kFloat8E4M3:
      return {3, 7, 0x7e};
    case NarrowType::kFloat8E4M3Fnuz:
      return {3, 8, 0x7f, true};
    case NarrowType::kFloat8E5M2:
      return {2, 15, 0x7b};
    default:
      return {2, 16, 0x7f, true};
  }
}

Tensor Bitcast(const Tensor& x, DType dtype) {
  RETURN_IF_ERROR(x.status());
  return {x.builder(), x.shape(),
          Scalar::Apply(ScalarOp::kBitcast, {x.element()}, dtype)};
}

Tensor Shifted(ScalarOp shift, const Tensor& x, int count) {
  return Elementwise(shift, {x, ScalarLike(x, count)});
}

// Moves the sign, the exponent and the mantissa to their places in a float16,
// whose conversion also takes care of subnormals.
Tensor ThroughFloat16(const Tensor& bytes, const Format& format, int bias) {
  const int shift = kFloat16Mantissa - format.mantissa;
  const Tensor extended = Cast(Cast(bytes, DType::kInt8), DType::kUint16);
  const Tensor bits =
      Shifted(ScalarOp::kShl, extended, shift) &
      ScalarLike(extended, (kSignBit << 8) | (kMagnitudeBits << shift));
  const Tensor value = Cast(Bitcast(bits, DType::kFloat16), DType::kFloat32);
  return bias == kFloat16Bias ? value
                              : value * std::ldexp(1, kFloat16Bias - bias);
}

// The bits for a `magnitude` that is not NaN, or greater ones if it overflows.
Tensor RoundedBits(const Tensor& magnitude, const Format& format) {
  const int dropped = format.DroppedBits();
  const Tensor bits = Bitcast(magnitude, DType::kInt32);
  const Tensor is_odd =
      Shifted(ScalarOp::kShr, bits, dropped) & ScalarLike(bits, 1);
  const Tensor normal =
      Shifted(ScalarOp::kShr, bits + is_odd + ((1 << (dropped - 1)) - 1),
              dropped) -
      format.BiasDifference();
  const Tensor subnormal =
      Elementwise(ScalarOp::kRound, {magnitude / format.LeastSubnormal()});
  return Where(magnitude < format.LeastNormal(), Cast(subnormal, DType::kInt32),
               normal);
}

}  // namespace

Tensor FromFloat8(const Tensor& bytes, NarrowType type) {
  const Format format = FormatOf(type);
  Tensor value = ThroughFloat16(bytes, format, format.bias);
  if (type == NarrowType::kFloat8E5M2) return value;
  const Tensor magnitude = bytes & ScalarLike(bytes, kMagnitudeBits);
  if (type == NarrowType::kFloat8E5M2Fnuz) {
    // Its largest exponent stands for infinity in float16.
    const int step = 1 << format.mantissa;
    value = Where(magnitude > kMagnitudeBits - step,
                  ThroughFloat16(bytes - step, format, format.bias - 1), value);
  }
  return Where(format.has_unsigned_zero ? Equal(bytes, kSignBit)
                                        : magnitude > format.largest,
               kNan, value);
}

Tensor ToFloat8(const Tensor& x, NarrowType type, Saturation saturation) {
  const Format format = FormatOf(type);
  const Tensor magnitude = Elementwise(ScalarOp::kAbs, {x});
  const Tensor rounded = RoundedBits(magnitude, format);
  const int most = format.largest + (saturation == Saturation::kNone ? 1 : 0);
  const Tensor bits = Minimum(rounded, ScalarLike(rounded, most));
  const Tensor sign =
      Where(Bitcast(x, DType::kInt32) < 0, ScalarLike(bits, kSignBit), 0);
  if (!format.has_unsigned_zero) {
    return Cast(Where(IsNan(x), kMagnitudeBits, bits) | sign, DType::kUint8);
  }
  const Tensor is_nan = saturation == Saturation::kUnlessUnsignedZero
                            ? ~(magnitude < kInfinity)
                            : IsNan(x);
  return Cast(Where(is_nan, kSignBit, Where(Equal(bits, 0), 0, bits | sign)),
              DType::kUint8);
}

}  // namespace polyloom::onnx
