// Dot products of words. Each is an instruction where the compiler's flags
// allow one, and else arithmetic with the same meaning. Inline assembly spells
// the instructions, since the builtins' types differ between compilers.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "codegen/c/operations.h"

namespace polyloom::c {
namespace {

using enum ScalarOp;

struct Spelling {
  ScalarOp op;
  int64_t least_lanes;
  int64_t most_lanes;
  std::string_view condition;  // Of the preprocessor.
  std::string_view assembly;   // Adds the product of %1 and %2 to %0.
  std::string_view registers;
};

// The first that applies is taken.
constexpr Spelling kSpellings[] = {
    {kDotHalves, 4, 16, "__AVX512BF16__", "vdpbf16ps %2, %1, %0", "v"},
    {kDotHalves, 4, 4, "__ARM_FEATURE_BF16_VECTOR_ARITHMETIC",
     "bfdot %0.4s, %1.8h, %2.8h", "w"},
    {kDotMixedBytes, 4, 16, "__AVX512VNNI__", "vpdpbusd %2, %1, %0", "v"},
    {kDotMixedBytes, 4, 8, "__AVXVNNI__", "%{vex%} vpdpbusd %2, %1, %0", "x"},
    {kDotBytes, 4, 4, "__ARM_FEATURE_DOTPROD", "sdot %0.4s, %1.16b, %2.16b",
     "w"},
};

// The even bytes and the odd ones are multiplied as 16-bit integers, so no sum
// saturates, as those of pmaddubsw would.
std::string InTwoSteps(Prelude& prelude, ScalarOp op, int64_t lanes) {
  const Type pairs = {DType::kInt16, 2 * lanes};
  const auto bytes = [&](std::string_view word, bool is_signed) {
    return absl::Substitute(
        "const $0 $1_even = ($0)(($2)(($3)$1 << 8) >> 8);\n"
        "const $0 $1_odd = ($0)(($2)$1 >> 8);\n",
        prelude.TypeName(pairs), word,
        prelude.TypeName(is_signed ? pairs : pairs.With(DType::kUint16)),
        prelude.TypeName(pairs.With(DType::kUint16)));
  };
  return absl::Substitute(
      "$0$1return ($2)(($3)a + ($3)__builtin_ia32_pmaddwd$4(b_even, c_even) +\n"
      "    ($3)__builtin_ia32_pmaddwd$4(b_odd, c_odd));",
      bytes("b", op == kDotBytes), bytes("c", true),
      prelude.TypeName({DType::kInt32, lanes}),
      prelude.TypeName({DType::kUint32, lanes}), 32 * lanes);
}

std::string_view ConditionOfTwoSteps(int64_t lanes) {
  if (lanes == 16) return "defined(__AVX512BW__) && defined(__clang__)";
  return lanes == 8 ? "defined(__AVX2__)" : "defined(__SSE2__)";
}

}  // namespace

Typed Operations::Join(const Typed& low, const Typed& high) {
  const bool are_bytes = ByteSize(low.type.dtype) == 1;
  const DType whole = are_bytes ? DType::kUint16 : DType::kUint32;
  const auto bits = [&](const Typed& part) {
    return Convert(Bitcast(part, are_bytes ? DType::kUint8 : DType::kUint16),
                   whole);
  };
  const Typed count = PrintLiteral(Literal::Int(whole, are_bytes ? 8 : 16));
  return Apply(kOr, {bits(low), Apply(kShl, {bits(high), count})});
}

Typed Operations::AddDot(ScalarOp op, const Typed& sum, const Typed& a,
                         const Typed& b) {
  const int64_t lanes = std::max({sum.type.lanes, a.type.lanes, b.type.lanes});
  const Type result = {sum.type.dtype, lanes};
  const auto body = [&](Parameters p) {
    const auto part = [&](const Typed& word, int64_t i, bool is_signed) {
      const auto count = [](DType dtype, int64_t bits) {
        return PrintLiteral(Literal::Int(dtype, bits));
      };
      if (op == kDotHalves) {
        return Bitcast(
            i == 0 ? Apply(kShl, {word, count(DType::kUint32, 16)})
                   : Apply(kAnd, {word, count(DType::kUint32, 0xffff0000)}),
            DType::kFloat32);
      }
      const DType dtype = is_signed ? DType::kInt32 : DType::kUint32;
      const Typed top = Bitcast(
          Apply(kShl, {word, count(DType::kUint32, 24 - 8 * i)}), dtype);
      return Bitcast(Apply(kShr, {top, count(dtype, 24)}), DType::kInt32);
    };
    Typed total = p[0];
    for (int64_t i = 0; i < (op == kDotHalves ? 2 : 4); ++i) {
      total = Apply(kAdd, {total, Apply(kMul, {part(p[1], i, op == kDotBytes),
                                               part(p[2], i, true)})});
    }
    std::string text;
    const auto add_case = [&](std::string_view condition,
                              std::string_view statements) {
      absl::StrAppend(&text, text.empty() ? "#if " : "#elif ", condition, "\n",
                      statements, "\n");
    };
    for (const Spelling& spelling : kSpellings) {
      if (spelling.op != op || lanes < spelling.least_lanes ||
          lanes > spelling.most_lanes) {
        continue;
      }
      add_case(absl::StrCat("defined(", spelling.condition, ")"),
               absl::Substitute(
                   "__asm__(\"$0\" : \"+$1\"(a) : \"$1\"(b), \"$1\"(c));\n"
                   "return a;",
                   spelling.assembly, spelling.registers));
    }
    if (op != kDotHalves && lanes >= 4 && lanes <= 16) {
      add_case(ConditionOfTwoSteps(lanes), InTwoSteps(prelude_, op, lanes));
    }
    const std::string portable = absl::StrCat("return ", total.code, ";");
    return text.empty() ? portable
                        : absl::StrCat(text, "#else\n", portable, "\n#endif");
  };
  return CallHelper(
      Name(op), result,
      {Broadcast(sum, lanes), Broadcast(a, lanes), Broadcast(b, lanes)}, body);
}

}  // namespace polyloom::c
