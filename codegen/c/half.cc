// Conversions of halves: by an instruction, or else as arithmetic that every
// compiler vectorizes. No result rests on a subnormal or a rounded float32, so
// they hold in every floating-point mode.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "codegen/c/operations.h"

namespace polyloom::c {
namespace {

using enum ScalarOp;

constexpr uint32_t kSign = 0x80000000;
// The bits that float32 has behind those of a float16.
constexpr uint32_t kSpareBits = 13;
// All of those but two, which are enough to round by.
constexpr uint32_t kLowBits = (1 << (kSpareBits - 2)) - 1;
// The difference of the two exponents' biases, in its place in a float32.
constexpr uint32_t kRebias = (127 - 15) << 23;
// The least normal float16, and the power of two above the largest.
constexpr double kLeastNormal = 0x1p-14;
constexpr double kOverflow = 0x1p16;
// What the bits of a float16's NaN would mean as a number.
constexpr double kNan = 0x1.8p16;

Typed Bits(uint32_t value) {
  return PrintLiteral(Literal::Int(DType::kUint32, value));
}

Typed Single(double value) {
  return PrintLiteral(Literal::Float(DType::kFloat32, value));
}

// The constants in a helper's body.
class Locals {
 public:
  explicit Locals(Prelude& prelude) : prelude_(prelude) {}

  Typed Add(std::string_view name, const Typed& value) {
    absl::StrAppend(&text_, "const ", prelude_.TypeName(value.type), " ", name,
                    " = ", value.code, ";\n");
    return {{std::string(name)}, value.type};
  }

  const std::string& text() const { return text_; }

 private:
  Prelude& prelude_;
  std::string text_;
};

// A conversion that the processor does itself, if the preprocessor's
// `condition` holds.
struct Instruction {
  std::string condition;
  std::string body;
};

Instruction GpuInstruction(Prelude& prelude, DType from, DType to) {
  // After a shift instead, ptxas would round to bfloat16 by an instruction that
  // is four times slower.
  if (from == DType::kBfloat16) {
    return {"defined(__CUDA_ARCH__)",
            "float b;\nasm(\"mov.b32 %0, {0, %1};\" : \"=f\"(b) : \"h\"(a));\n"
            "return b;"};
  }
  return Instruction{
      "__CUDA_ARCH__ >= 800",
      absl::Substitute(
          "$0 b;\nasm(\"cvt.$1 %0, %1;\" : \"=$2\"(b) : \"$3\"(a));\nreturn b;",
          prelude.TypeName({to}),
          IsHalf(from)            ? "f32.f16"
          : to == DType::kFloat16 ? "rn.f16.f32"
                                  : "rn.bf16.f32",
          IsHalf(to) ? "h" : "f", IsHalf(from) ? "h" : "f")};
}

// These flush no float16. Only x86 can be told how to round.
std::optional<Instruction> CpuInstruction(Prelude& prelude, DType from,
                                          Type to) {
  const std::string result = prelude.TypeName(to);
  if (from == DType::kFloat16) {
    // gcc would take a vector apart.
    return Instruction{
        "defined(__clang__) && __clang_major__ >= 15 && "
        "(defined(__F16C__) || defined(__aarch64__))",
        to.is_vector()
            ? absl::Substitute("typedef _Float16 halves __attribute__(("
                               "vector_size(sizeof a)));\nreturn "
                               "__builtin_convertvector((halves)a, $0);",
                               result)
            : "return __builtin_bit_cast(_Float16, a);"};
  }
  if (to.dtype != DType::kFloat16) return std::nullopt;
  const std::string call =
      absl::StrCat("return (", result, ")__builtin_ia32_vcvtps2ph");
  if (to.lanes == 8) {
    return Instruction{"defined(__F16C__)", call + "256(a, 0);"};
  }
  if (to.lanes != 16) return std::nullopt;
  return Instruction{
      "defined(__AVX512F__)",
      absl::StrCat(call, "512_mask(a, 0, (",
                   prelude.TypeName(to.With(DType::kInt16)), "){0}, 0xffff);")};
}

// The body of a conversion that returns `portable`, unless there is an
// instruction for it.
std::string Conversion(Prelude& prelude, DType from, const Locals& locals,
                       const Typed& portable) {
  std::string body = absl::StrCat(locals.text(), "return ", portable.code, ";");
  const std::optional<Instruction> instruction =
      prelude.is_cuda() ? GpuInstruction(prelude, from, portable.type.dtype)
                        : CpuInstruction(prelude, from, portable.type);
  if (!instruction) return body;
  return absl::Substitute("#if $0\n$1\n#else\n$2\n#endif",
                          instruction->condition, instruction->body, body);
}

}  // namespace

Typed Operations::WidenHalf(const Typed& value) {
  const Type result = value.type.With(DType::kFloat32);
  return CallHelper("f32_from", result, {value}, [&](Parameters p) {
    Locals locals(prelude_);
    const Typed bits = locals.Add("bits", Convert(p[0], DType::kUint32));
    Typed wide = Apply(kShl, {bits, Bits(16)});
    if (value.type.dtype == DType::kFloat16) {
      // With the highest exponents, infinity and NaN are in their place. The
      // mask covers the sign.
      const Typed raised = Bitcast(
          Apply(kOr, {Apply(kShl, {bits, Bits(kSpareBits)}), Bits(0x70000000)}),
          DType::kFloat32);
      const Typed normal =
          locals.Add("normal", Apply(kMul, {raised, Single(0x1p-112)}));
      // Takes the leading 1 away. It is the smaller only if there is none.
      const Typed subnormal = locals.Add(
          "subnormal", Apply(kSub, {Apply(kMul, {raised, Single(0x1p-111)}),
                                    Single(kLeastNormal)}));
      const Typed size =
          Bitcast(Select(Apply(kLt, {subnormal, normal}), subnormal, normal),
                  DType::kUint32);
      // Rounding down makes a difference of zero negative.
      wide = Apply(kOr, {Apply(kAnd, {wide, Bits(kSign)}),
                         Apply(kAnd, {size, Bits(~kSign)})});
    }
    return Conversion(prelude_, value.type.dtype, locals,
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
        Locals locals(prelude_);
        const Typed bits = locals.Add("bits", Bitcast(p[0], DType::kUint32));
        Typed half;
        if (target == DType::kBfloat16) {
          half =
              Select(Apply(kNe, {p[0], p[0]}), Bits(0x7fc0), round(bits, 16));
        } else {
          // The lowest bits only break ties, so one bit can stand for them.
          const Typed sticky = Apply(
              kAdd, {Apply(kAnd, {bits, Bits(kLowBits)}), Bits(kLowBits)});
          const Typed size = locals.Add(
              "size", Bitcast(Apply(kAnd, {Apply(kOr, {bits, sticky}),
                                           Bits(~(kSign | kLowBits))}),
                              DType::kFloat32));
          // Gives a subnormal float16 a leading 1, and is the larger only for
          // those. It is exact unless they round to zero anyway.
          const Typed mean =
              locals.Add("mean", Apply(kAdd, {Apply(kMul, {size, Single(0.5)}),
                                              Single(kLeastNormal / 2)}));
          const Typed bounded = locals.Add(
              "bounded",
              Apply(kMin, {Select(Apply(kLt, {size, mean}), mean, size),
                           Single(kOverflow)}));
          const Typed number = Select(Apply(kLt, {bounded, Single(kNan)}),
                                      bounded, Single(kNan));
          const Typed rebiased = locals.Add(
              "rebiased",
              Apply(kSub, {Bitcast(number, DType::kUint32), Bits(kRebias)}));
          const Typed sign =
              Apply(kShr, {Apply(kAnd, {bits, Bits(kSign)}), Bits(16)});
          half = Apply(kOr, {sign, round(rebiased, kSpareBits)});
        }
        return Conversion(prelude_, DType::kFloat32, locals,
                          Convert(half, target));
      });
}

}  // namespace polyloom::c
