// Conversions of halves as integer arithmetic, which every compiler vectorizes
// and which needs neither a library nor a feature of the processor.

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "codegen/c/operations.h"

namespace polyloom::c {
namespace {

using enum ScalarOp;

constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinity = 0x7f800000;
// The bits that float32 has behind those of a float16.
constexpr uint32_t kSpareBits = 13;
// The difference of the two exponents' biases, in its place in a float32.
constexpr uint32_t kRebias = (127 - 15) << 23;
// As float32: the least normal float16, and the power of two above the largest.
constexpr uint32_t kLeastNormal = kRebias + (1 << 23);
constexpr uint32_t kOverflow = kRebias + (31 << 23);

Typed Bits(uint32_t value) {
  return PrintLiteral(Literal::Int(DType::kUint32, value));
}

Typed Single(double value) {
  return PrintLiteral(Literal::Float(DType::kFloat32, value));
}

// The body of a conversion that returns `portable`. A GPU from sm_80 on has an
// instruction for it.
std::string Conversion(Prelude& prelude, DType from, const Typed& portable) {
  std::string body = absl::StrCat("return ", portable.code, ";");
  // Widening a bfloat16 is a shift already.
  if (!prelude.is_cuda() || from == DType::kBfloat16) return body;
  const DType to = portable.type.dtype;
  return absl::Substitute(
      "#if __CUDA_ARCH__ >= 800\n$0 b;\nasm(\"cvt.$1 %0, %1;\" : \"=$2\"(b) : "
      "\"$3\"(a));\nreturn b;\n#else\n$4\n#endif",
      prelude.TypeName({to}),
      IsHalf(from)            ? "f32.f16"
      : to == DType::kFloat16 ? "rn.f16.f32"
                              : "rn.bf16.f32",
      IsHalf(to) ? "h" : "f", IsHalf(from) ? "h" : "f", body);
}

}  // namespace

Typed Operations::WidenHalf(const Typed& value) {
  const Type result = value.type.With(DType::kFloat32);
  return CallHelper("f32_from", result, {value}, [&](Parameters p) {
    const Typed bits = Convert(p[0], DType::kUint32);
    Typed wide = Apply(kShl, {bits, Bits(16)});
    if (value.type.dtype == DType::kFloat16) {
      const Typed size =
          Apply(kShl, {Apply(kAnd, {bits, Bits(0x7fff)}), Bits(kSpareBits)});
      // Multiplying, unlike adding to the exponent, is right for subnormals
      // too.
      const Typed finite = Bitcast(
          Apply(kMul, {Bitcast(size, DType::kFloat32), Single(0x1p112)}),
          DType::kUint32);
      wide = Apply(kOr, {Apply(kAnd, {wide, Bits(kSign)}),
                         Select(Apply(kLt, {size, Bits(kOverflow - kRebias)}),
                                finite, Apply(kOr, {size, Bits(kInfinity)}))});
    }
    return Conversion(prelude_, value.type.dtype,
                      Bitcast(wide, DType::kFloat32));
  });
}

Typed Operations::RoundToHalf(const Typed& value, DType target) {
  return CallHelper(
      Type{target}.Suffix() + "_from", value.type.With(target), {value},
      [&](Parameters p) {
        // Drops `count` bits, and takes a tie to the even neighbour.
        const auto round = [&](const Typed& bits, uint32_t count) {
          const Typed is_odd =
              Apply(kAnd, {Apply(kShr, {bits, Bits(count)}), Bits(1)});
          const Typed half =
              Apply(kAdd, {is_odd, Bits((1U << (count - 1)) - 1)});
          return Apply(kShr, {Apply(kAdd, {bits, half}), Bits(count)});
        };
        const Typed bits = Bitcast(p[0], DType::kUint32);
        const Typed is_nan = Apply(kNe, {p[0], p[0]});
        Typed half = Select(is_nan, Bits(0x7fc0), round(bits, 16));
        if (target == DType::kFloat16) {
          const Typed size = Apply(kAnd, {bits, Bits(~kSign)});
          // Beside 0.5, a float32 has the spacing of subnormal float16s.
          const Typed subnormal =
              Apply(kAnd, {Bitcast(Apply(kAdd, {Bitcast(size, DType::kFloat32),
                                                Single(0.5)}),
                                   DType::kUint32),
                           Bits(0x7ff)});
          const Typed normal = round(
              Apply(kSub,
                    {Apply(kMin, {size, Bits(kOverflow)}), Bits(kRebias)}),
              kSpareBits);
          const Typed sign =
              Apply(kShr, {Apply(kAnd, {bits, Bits(kSign)}), Bits(16)});
          half = Select(
              is_nan, Bits(0x7e00),
              Apply(kOr, {sign, Select(Apply(kLt, {size, Bits(kLeastNormal)}),
                                       subnormal, normal)}));
        }
        return Conversion(prelude_, DType::kFloat32, Convert(half, target));
      });
}

}  // namespace polyloom::c
