#include "codegen/c/operations.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace polyloom::c {
namespace {

using enum ScalarOp;

// C's operator for `op`, or nothing.
std::string_view OperatorOf(ScalarOp op) {
  // clang-format off
  switch (op) {
    case kAdd: return "+";
    case kSub: return "-";
    case kMul: return "*";
    case kDiv: return "/";
    case kRem: return "%";
    case kAnd: return "&";
    case kOr:  return "|";
    case kXor: return "^";
    case kShl: return "<<";
    case kShr: return ">>";
    case kEq:  return "==";
    case kNe:  return "!=";
    case kLt:  return "<";
    case kLe:  return "<=";
    default:   return "";
  }
  // clang-format on
}

std::string_view LibmName(ScalarOp op) {
  if (op == kAbs) return "fabs";
  if (op == kRem) return "fmod";
  if (op == kFlushedExp2) return "exp2";
  if (op == kRoundAway) return "round";
  return op == kRound ? "rint" : Name(op);
}

DType IntegerOfSize(int64_t bytes, bool is_signed) {
  return DTypeNamed(absl::StrCat(is_signed ? "int" : "uint", 8 * bytes))
      .value_or(DType::kInt32);
}

// The type of the mask that C gives for a comparison of vectors of `dtype`.
DType MaskOf(DType dtype) {
  if (dtype == DType::kBool) return DType::kInt32;
  return IntegerOfSize(ByteSize(dtype), /*is_signed=*/true);
}

Typed Constant(DType dtype, int64_t value) {
  return PrintLiteral(Literal::Int(dtype, value));
}

// The same expression, taken to have another element type.
Typed As(const Typed& value, DType dtype) {
  return {value.code, value.type.With(dtype)};
}

std::string Return(const Code& code) {
  return absl::StrCat("return ", code, ";");
}

Code LiteralCode(const Literal& literal) {
  const DType dtype = literal.dtype();
  std::string text = literal.ToString();
  if (IsHalf(dtype)) {
    text = absl::StrCat(dtype == DType::kFloat16
                            ? std::bit_cast<uint16_t>(literal.As<Float16>())
                            : std::bit_cast<uint16_t>(literal.As<Bfloat16>()));
  } else if (IsFloat(dtype)) {
    const std::string_view suffix = dtype == DType::kFloat32 ? "f" : "";
    if (text == "nan") return {absl::StrCat("__builtin_nan", suffix, "(\"\")")};
    if (text.ends_with("inf")) {
      text.insert(text.find('i'), "__builtin_");
      absl::StrAppend(&text, suffix, "()");
    } else {
      text += suffix;
    }
  } else if (dtype == DType::kInt32 &&
             literal.AsInt() == std::numeric_limits<int32_t>::min()) {
    return {"INT32_MIN"};
  } else if (dtype == DType::kInt64) {
    const Code number = Integer(literal.AsInt());
    return number.text == text ? Call("INT64_C", {number}) : number;
  } else if (dtype == DType::kUint64) {
    return Call("UINT64_C", {{text}});
  } else if (dtype == DType::kUint32) {
    text += 'u';
  }
  return {text, text[0] == '-' ? Precedence::kUnary : Precedence::kPrimary};
}

}  // namespace

Typed PrintLiteral(const Literal& literal) {
  return {
      LiteralCode(literal), {literal.dtype()}, !std::isnan(literal.AsDouble())};
}

Typed Operations::Number(const Literal& literal) {
  const DType dtype = literal.dtype();
  if (!prelude_.is_cuda() || !IsFloat(dtype) || IsHalf(dtype) ||
      std::isfinite(literal.AsDouble())) {
    return PrintLiteral(literal);
  }
  const Typed bits =
      dtype == DType::kFloat32
          ? Constant(DType::kInt32, std::bit_cast<int32_t>(literal.As<float>()))
          : Constant(DType::kInt64, std::bit_cast<int64_t>(literal.AsDouble()));
  return {Bitcast(bits, dtype).code, {dtype}, !std::isnan(literal.AsDouble())};
}

Typed Operations::Apply(ScalarOp op, std::vector<Typed> operands) {
  if (op == kSelect) return Select(operands[0], operands[1], operands[2]);
  const Typed& a = operands.front();
  const Typed& b = operands.back();
  const Type type = {a.type.dtype, std::max(a.type.lanes, b.type.lanes)};
  const bool is_float = IsFloat(type.dtype);
  const bool is_bool = type.dtype == DType::kBool;
  // A division by a power of two may become a product.
  if (is_float && prelude_.dialect() == Dialect::kStrictCuda &&
      (op == kMul || op == kDiv)) {
    const char* precision = type.dtype == DType::kFloat32 ? "f" : "d";
    return {
        Call(absl::StrCat("__", precision, Name(op), "_rn"), {a.code, b.code}),
        type};
  }
  // C itself broadcasts the scalar in arithmetic on floats.
  if (is_float && op >= kAdd && op <= kDiv) {
    return {Infix(a.code, OperatorOf(op), b.code), type};
  }
  for (Typed& operand : operands) operand = Broadcast(operand, type.lanes);
  const auto shift_count = [&] {
    return Apply(kAnd, {b, Constant(type.dtype, 8 * ByteSize(type.dtype) - 1)});
  };

  switch (op) {
    case kNeg:
      if (is_float) return {Prefix("-", a.code), type};
      return Apply(kSub, {Constant(type.dtype, 0), a});
    case kAbs:
      return is_float ? MathFunction(op, operands) : IntegerAbs(a);
    case kAdd:
    case kSub:
    case kMul:
      return Wrapping(op, a, b);
    case kDiv:
    case kRem:
      return is_float ? MathFunction(op, operands) : IntegerDivision(op, a, b);
    case kMin:
    case kMax:
      if (is_bool) return Apply(op == kMin ? kAnd : kOr, {a, b});
      return Extreme(op, a, b);
    case kNot:
      if (type.is_vector()) return {Prefix("~", a.code), type};
      if (is_bool) return {Prefix("!", a.code), type};
      return {CastTo(prelude_.TypeName(type), Prefix("~", a.code)), type};
    case kAnd:
    case kOr:
    case kXor:
      if (is_bool && !type.is_vector()) {
        const char* logical = op == kAnd ? "&&" : op == kOr ? "||" : "!=";
        return {Infix(a.code, logical, b.code), type};
      }
      return {Infix(a.code, OperatorOf(op), b.code), type};
    case kShl:
      return Wrapping(op, a, shift_count());
    case kShr:
      return {Infix(a.code, ">>", shift_count().code), type};
    case kJoin:
      return Join(a, b);
    case kDotHalves:
      return AddDot(op, Constant(DType::kFloat32, 0), a, b);
    case kDotBytes:
    case kDotMixedBytes:
      return AddDot(op, Constant(DType::kInt32, 0), a, b);
    case kEq:
    case kNe:
    case kLt:
    case kLe:
      return Compare(op, a, b);
    default:
      CHECK(op >= kSqrt && op <= kPow) << Name(op);
      return MathFunction(op, operands);
  }
}

// A reduction that may be reordered may give either of two zeros.
Typed Operations::Merge(Combiner combiner, const Typed& a, const Typed& b) {
  const ScalarOp op = OpOf(combiner, a.type.dtype);
  if (prelude_.dialect() != Dialect::kCuda || a.type.dtype != DType::kFloat32 ||
      (op != kMin && op != kMax)) {
    return Apply(op, {a, b});
  }
  return CallHelper(
      absl::StrCat("either_", Name(op)), a.type, {a, b}, [&](Parameters p) {
        return absl::Substitute(
            "#if __CUDA_ARCH__ >= 800\n"
            "asm(\"$0.NaN.f32 %0, %0, %1;\" : \"+f\"(a) : \"f\"(b));\n"
            "return a;\n#else\n$1\n#endif",
            Name(op), Return(Apply(op, p).code));
      });
}

Typed Operations::Cast(const Typed& value, DType target) {
  const DType source = value.type.dtype;
  if (source == target) return value;
  if (IsHalf(source)) return WidenHalf(value);
  if (IsHalf(target)) return RoundToHalf(value, target);
  if (target == DType::kBool) return Apply(kNe, {value, Constant(source, 0)});
  if (IsFloat(source) && IsInteger(target)) return Truncate(value, target);
  if (source == DType::kBool && value.type.is_vector()) {
    return Convert({Prefix("-", value.code), value.type.With(DType::kInt32)},
                   target);
  }
  return Convert(value, target);
}

Typed Operations::Bitcast(const Typed& value, DType target) {
  if (value.type.dtype == target) return value;
  const Type result = value.type.With(target);
  const std::string name = prelude_.TypeName(result);
  if (result.is_vector()) return {CastTo(name, value.code), result};
  return CallHelper(
      result.Suffix() + "_bits", result, {value}, [&](Parameters) {
        return absl::StrCat("union { ", prelude_.TypeName(value.type),
                            " from; ", name,
                            " to; } bits = {a};\nreturn bits.to;");
      });
}

// A call is enough for Clang, and strict CUDA contracts nothing.
Typed Operations::Rounded(const Typed& value) {
  if (prelude_.is_cuda() || !IsFloat(value.type.dtype)) return value;
  return CallHelper("rounded", value.type, {value}, [&](Parameters) {
    return std::string(
        "#if defined(__x86_64__) && !defined(__clang__)\n"
        "__asm__(\"\" : \"+v\"(a));\n#endif\nreturn a;");
  });
}

Typed Operations::Broadcast(const Typed& value, int64_t lanes) {
  if (value.type.lanes == lanes) return value;
  const Type type = {value.type.dtype, lanes};
  const std::string name =
      prelude_.Helper("all_" + type.Suffix(), type, {value.type}, [&] {
        const std::vector<Typed> copies(lanes, {{"a"}, value.type});
        return Return(Gather(copies).code);
      });
  return {Call(name, {value.code}), type, value.is_number};
}

Typed Operations::Gather(absl::Span<const Typed> scalars) {
  const Type type = {scalars.front().type.dtype, std::ssize(scalars)};
  std::string text = absl::StrCat("(", prelude_.TypeName(type), ")");
  for (const char* lead = "{"; const Typed& scalar : scalars) {
    absl::StrAppend(&text, std::exchange(lead, ", "), scalar.code);
  }
  const Code vector = {text + "}"};
  return {type.dtype == DType::kBool ? Prefix("-", vector) : vector, type};
}

Typed Operations::Lane(const Typed& vector, int64_t lane) {
  if (!vector.type.is_vector()) return vector;
  const DType dtype = vector.type.dtype;
  const Code element = {
      absl::StrCat(vector.code.Within(Precedence::kPrimary), "[", lane, "]")};
  return Cast({element, {dtype == DType::kBool ? DType::kInt32 : dtype}},
              dtype);
}

Typed Operations::Reduce(ScalarOp op, const Typed& vector) {
  if (!vector.type.is_vector()) return vector;
  const Type half = {vector.type.dtype, vector.type.lanes / 2};
  return CallHelper(
      absl::StrCat("reduce_", Name(op)), {half.dtype}, {vector},
      [&](Parameters p) {
        const auto half_from = [&](int64_t first) -> Typed {
          if (!half.is_vector()) return Lane(p[0], first);
          std::vector<Code> arguments = {p[0].code, p[0].code};
          for (int64_t lane = 0; lane < half.lanes; ++lane) {
            arguments.push_back(Integer(first + lane));
          }
          return {Call("__builtin_shufflevector", arguments), half};
        };
        std::string by_halves = Return(
            Reduce(op, Apply(op, {half_from(0), half_from(half.lanes)})).code);
        if (op != kAdd || !IsInteger(half.dtype)) return by_halves;
        // LLVM 22 may never finish with such a tree over widened bytes.
        return absl::StrCat(
            "#if __has_builtin(__builtin_reduce_add)\n"
            "return __builtin_reduce_add(a);\n#else\n",
            by_halves, "\n#endif");
      });
}

Typed Operations::CallHelper(std::string_view stem, Type result,
                             absl::Span<const Typed> arguments,
                             absl::FunctionRef<std::string(Parameters)> body) {
  std::vector<Type> types;
  std::vector<Code> codes;
  std::vector<Typed> parameters;
  for (char letter = 'a'; const Typed& argument : arguments) {
    types.push_back(argument.type);
    codes.push_back(argument.code);
    parameters.push_back({{std::string(1, letter++)}, argument.type});
  }
  const std::string name =
      prelude_.Helper(absl::StrCat(stem, "_", types.back().Suffix()), result,
                      types, [&] { return body(parameters); });
  return {Call(name, codes), result};
}

// Only unsigned arithmetic wraps, and C promotes narrow scalars to signed int.
Typed Operations::Wrapping(ScalarOp op, const Typed& a, const Typed& b) {
  return CallHelper(Name(op), a.type, {a, b}, [&](Parameters p) {
    const int64_t bytes =
        std::max<int64_t>(ByteSize(a.type.dtype), a.type.is_vector() ? 1 : 4);
    const std::string bits = prelude_.TypeName(
        a.type.With(IntegerOfSize(bytes, /*is_signed=*/false)));
    return Return(CastTo(prelude_.TypeName(a.type),
                         Infix(CastTo(bits, p[0].code), OperatorOf(op),
                               CastTo(bits, p[1].code))));
  });
}

// The divisors that can trap are 0 and -1. For both, the quotient is a * b and
// the remainder is a % 1.
Typed Operations::IntegerDivision(ScalarOp op, const Typed& a, const Typed& b) {
  const DType dtype = a.type.dtype;
  return CallHelper(Name(op), a.type, {a, b}, [&](Parameters p) {
    Typed traps = Apply(kEq, {p[1], Constant(dtype, 0)});
    if (IsSigned(dtype)) {
      traps = Apply(kOr, {traps, Apply(kEq, {p[1], Constant(dtype, -1)})});
    }
    const Typed named = {{"traps"}, traps.type};
    Typed result = {Infix(p[0].code, OperatorOf(op),
                          Select(named, Constant(dtype, 1), p[1]).code),
                    a.type};
    if (op == kDiv) result = Select(named, Apply(kMul, p), result);
    return absl::StrCat("const ", prelude_.TypeName(traps.type),
                        " traps = ", traps.code, ";\n", Return(result.code));
  });
}

Typed Operations::IntegerAbs(const Typed& a) {
  if (!IsSigned(a.type.dtype)) return a;
  return CallHelper("abs", a.type, {a}, [&](Parameters p) {
    const Typed negative = Apply(kLt, {p[0], Constant(a.type.dtype, 0)});
    return Return(Select(negative, Apply(kNeg, p), p[0]).code);
  });
}

// A comparison is false for NaN, so one is enough if it then picks the only
// operand that may be NaN.
Typed Operations::Extreme(ScalarOp op, const Typed& a, const Typed& b) {
  const bool is_float = IsFloat(a.type.dtype);
  const bool b_may_be_nan = is_float && !b.is_number;
  const bool number_first = b_may_be_nan && a.is_number;
  const std::string stem =
      absl::StrCat(number_first ? "number_" : "", Name(op),
                   is_float && b.is_number ? "_number" : "");
  return CallHelper(stem, a.type, {a, b}, [&](Parameters p) {
    const Typed& low = p[op == kMax ? 0 : 1];
    const Typed& high = p[op == kMax ? 1 : 0];
    if (number_first) {
      return Return(Select(Apply(kLe, {high, low}), p[0], p[1]).code);
    }
    Typed takes_b = Apply(kLt, {low, high});
    if (b_may_be_nan) takes_b = Apply(kOr, {takes_b, Apply(kNe, {p[1], p[1]})});
    return Return(Select(takes_b, p[1], p[0]).code);
  });
}

// For a file that defines PL_VECTOR_name. The symbol's letter stands for the
// instruction set, which has vectors of just that size.
std::string Operations::ByLibmvec(ScalarOp op, Type type, bool is_binary) {
  const int64_t bytes = type.lanes * ByteSize(type.dtype);
  if (bytes != 16 && bytes != 32 && bytes != 64) return "";
  return absl::Substitute(
      "#ifdef PL_VECTOR_$0\n"
      "extern $1 pl_$0$3($1$5) __asm__(\"_ZGV$2N$3$4_$0\") "
      "__attribute__((const));\nreturn pl_$0$3(a$6);\n#endif\n",
      absl::StrCat(LibmName(op), type.dtype == DType::kFloat32 ? "f" : ""),
      prelude_.TypeName(type),
      bytes == 16   ? "b"
      : bytes == 32 ? "d"
                    : "e",
      type.lanes, is_binary ? "vv" : "v",
      is_binary ? ", " + prelude_.TypeName(type) : "", is_binary ? ", b" : "");
}

// Builtins need no declarations, and no variable can hide them, nor a name
// behind `::`.
Typed Operations::MathFunction(ScalarOp op, absl::Span<const Typed> operands) {
  const Type type = operands.front().type;
  const std::string function =
      absl::StrCat(prelude_.is_cuda() ? "::" : "__builtin_", LibmName(op),
                   type.dtype == DType::kFloat32 ? "f" : "");
  const bool is_binary = operands.size() == 2;
  if (!type.is_vector()) {
    std::vector<Code> arguments = {operands.front().code};
    if (is_binary) arguments.push_back(operands.back().code);
    if (op == kFlushedExp2 && prelude_.is_cuda() &&
        type.dtype == DType::kFloat32) {
      return {Call("pl_flushed_exp2", arguments), type};
    }
    return {Call(function, arguments), type};
  }
  return CallHelper(Name(op), type, operands, [&](Parameters) {
    std::string by_lane = absl::StrCat(
        "for (int i = 0; i < ", type.lanes, "; ++i) a[i] = ", function,
        is_binary ? "(a[i], b[i])" : "(a[i])", ";\nreturn a;");
    const bool is_instruction =
        op == kAbs || op == kSqrt || (op >= kFloor && op <= kRound);
    if (!is_instruction) return ByLibmvec(op, type, is_binary) + by_lane;
    const std::string whole = absl::StrCat("__builtin_elementwise_",
                                           op == kAbs ? "abs" : LibmName(op));
    // Only the function sets errno.
    const std::string_view unless_in_error =
        op != kSqrt ? ""
                    : "#ifndef __NO_MATH_ERRNO__\n"
                      "if (!__builtin_reduce_or(all != all))\n#endif\n";
    return absl::StrCat("#if __has_builtin(", whole, ")\nconst ",
                        prelude_.TypeName(type), " all = ", whole, "(a);\n",
                        unless_in_error, "return all;\n#endif\n", by_lane);
  });
}

Typed Operations::Compare(ScalarOp op, const Typed& a, const Typed& b) {
  const Type type = a.type;
  // In a mask true is -1, which turns the order around.
  const bool reversed = type.is_vector() && type.dtype == DType::kBool;
  const Code code =
      Infix((reversed ? b : a).code, OperatorOf(op), (reversed ? a : b).code);
  if (!type.is_vector()) return {code, {DType::kBool}};
  return As(Convert({code, type.With(MaskOf(type.dtype))}, DType::kInt32),
            DType::kBool);
}

Typed Operations::Select(const Typed& condition, const Typed& a,
                         const Typed& b) {
  const int64_t lanes =
      std::max({condition.type.lanes, a.type.lanes, b.type.lanes});
  const Typed if_true = Broadcast(a, lanes);
  const Typed if_false = Broadcast(b, lanes);
  const Type type = if_true.type;
  if (!condition.type.is_vector()) {
    // GCC 12 loses the attributes of a vector type in arithmetic on a ?:, and
    // then finds that the two arms differ.
    const auto arm = [&](const Code& code) {
      return type.is_vector() && code.precedence > Precedence::kUnary
                 ? CastTo(prelude_.TypeName(type), code)
                 : code;
    };
    return {Conditional(condition.code, arm(if_true.code), arm(if_false.code)),
            type};
  }
  // C has no ?: on vectors. Compilers see a blend in this.
  const Typed mask = Convert(As(condition, DType::kInt32), MaskOf(type.dtype));
  return CallHelper("select", type, {mask, if_true, if_false}, [&](Parameters) {
    const std::string bits = prelude_.TypeName(mask.type);
    return absl::StrCat("return (", prelude_.TypeName(type), ")((a & (", bits,
                        ")b) | (~a & (", bits, ")c));");
  });
}

// C leaves the conversion undefined where the IR only leaves its value open.
Typed Operations::Truncate(const Typed& value, DType target) {
  const DType source = value.type.dtype;
  const int digits = static_cast<int>(8 * ByteSize(target)) - IsSigned(target);
  const Literal above = Literal::Float(source, std::ldexp(1.0, digits));
  const double lowest = IsSigned(target) ? -above.AsDouble() : 0;
  const Literal below = Literal::Float(source, lowest - 1);
  return CallHelper(
      Type{target}.Suffix() + "_from", value.type.With(target), {value},
      [&](Parameters p) {
        // `below` may have been rounded up to the lowest value that fits.
        const ScalarOp less = below.AsDouble() < lowest ? kLt : kLe;
        const Typed fits =
            Apply(kAnd, {Apply(less, {PrintLiteral(below), p[0]}),
                         Apply(kLt, {p[0], PrintLiteral(above)})});
        return Return(
            Convert(Select(fits, p[0], Constant(source, 0)), target).code);
      });
}

Typed Operations::Convert(const Typed& value, DType target) {
  if (value.type.dtype == target) return value;
  const Type result = value.type.With(target);
  const std::string name = prelude_.TypeName(result);
  if (!result.is_vector()) return {CastTo(name, value.code), result};
  // GCC goes lane by lane if an integer's size more than doubles or halves.
  const int64_t from = ByteSize(value.type.dtype);
  const int64_t to = ByteSize(target);
  if (IsInteger(value.type.dtype) && (to > 2 * from || from > 2 * to) &&
      (to > from || IsInteger(target))) {
    const DType step = IntegerOfSize(to > from ? 2 * from : from / 2,
                                     IsSigned(value.type.dtype));
    return Convert(Convert(value, step), target);
  }
  return {Call("__builtin_convertvector", {value.code, {name}}), result};
}

}  // namespace polyloom::c
