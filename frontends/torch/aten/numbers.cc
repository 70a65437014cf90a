#include "frontends/torch/aten/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using enum ScalarOp;
using Number = absl::StatusOr<Argument>;

// A function of one or two floats, in both of its forms.
struct RealFunction {
  std::string_view name;
  ScalarOp op;
  double (*fold)(double, double);
};

// clang-format off
constexpr auto kRealFunctions = std::to_array<RealFunction>({
    {"add",     kAdd,   [](double a, double b) { return a + b; }},
    {"sub",     kSub,   [](double a, double b) { return a - b; }},
    {"mul",     kMul,   [](double a, double b) { return a * b; }},
    {"truediv", kDiv,   [](double a, double b) { return a / b; }},
    {"pow",     kPow,   [](double a, double b) { return std::pow(a, b); }},
    {"min",     kMin,   [](double a, double b) { return std::min(a, b); }},
    {"max",     kMax,   [](double a, double b) { return std::max(a, b); }},
    {"neg",     kNeg,   [](double a, double) { return -a; }},
    {"abs",     kAbs,   [](double a, double) { return std::abs(a); }},
    {"sqrt",    kSqrt,  [](double a, double) { return std::sqrt(a); }},
    {"exp",     kExp,   [](double a, double) { return std::exp(a); }},
    {"log",     kLog,   [](double a, double) { return std::log(a); }},
    {"log2",    kLog2,  [](double a, double) { return std::log2(a); }},
    {"sin",     kSin,   [](double a, double) { return std::sin(a); }},
    {"cos",     kCos,   [](double a, double) { return std::cos(a); }},
    {"tan",     kTan,   [](double a, double) { return std::tan(a); }},
    {"tanh",    kTanh,  [](double a, double) { return std::tanh(a); }},
});
// These give ints.
constexpr auto kRoundings = std::to_array<RealFunction>({
    {"floor", kFloor, [](double a, double) { return std::floor(a); }},
    {"ceil",  kCeil,  [](double a, double) { return std::ceil(a); }},
    {"trunc", kTrunc, [](double a, double) { return std::trunc(a); }},
    {"int",   kTrunc, [](double a, double) { return std::trunc(a); }},
    {"round", kRound, [](double a, double) { return std::nearbyint(a); }},
});
// clang-format on

constexpr int64_t kHighestPower = 64;
// Sums and products of sizes and such literals are exact in a float64.
constexpr double kExactScale = 1 << 16;

bool IsReal(const Argument& x) { return IsFloat(ScalarOf(x).dtype()); }
bool IsBool(const Argument& x) { return ScalarOf(x).dtype() == DType::kBool; }

std::optional<SymInt> AsSymInt(const Argument& x) {
  if (const auto* flag = x.As<bool>()) return SymInt(*flag ? 1 : 0);
  if (const auto* integer = x.As<SymInt>()) return *integer;
  return std::nullopt;
}

std::optional<double> AsConstant(const Argument& x) {
  const Scalar value = ScalarOf(x);
  if (value.op() != kLiteral) return std::nullopt;
  return value.literal().AsDouble();
}

Scalar Converted(const Argument& x, DType dtype) {
  if (const auto constant = AsConstant(x); constant && IsFloat(dtype)) {
    return Scalar::Of(Literal::Float(dtype, *constant));
  }
  return Cast(ScalarOf(x), dtype);
}

struct Fraction {
  SymInt numerator;
  SymInt denominator = 1;
};

// The value of a float that is computed without rounding.
std::optional<Fraction> Exactly(const Scalar& x) {
  if (x.op() == kCast && x.operands()[0].op() == kIndex) {
    return Fraction{x.operands()[0].index()};
  }
  if (x.op() == kLiteral) {
    double value = x.literal().AsDouble();
    int64_t scale = 1;
    if (!(std::abs(value) <= kExactScale) ||
        std::trunc(value * kExactScale) != value * kExactScale) {
      return std::nullopt;
    }
    for (; std::trunc(value) != value; value *= 2) scale *= 2;
    return Fraction{static_cast<int64_t>(value), scale};
  }
  if (x.op() != kAdd && x.op() != kSub && x.op() != kMul) return std::nullopt;
  const std::optional<Fraction> a = Exactly(x.operands()[0]);
  const std::optional<Fraction> b = a ? Exactly(x.operands()[1]) : a;
  if (!a || !b) return std::nullopt;
  const SymInt left = a->numerator * b->denominator;
  const SymInt right = b->numerator * a->denominator;
  return Fraction{x.op() == kAdd   ? left + right
                  : x.op() == kSub ? left - right
                                   : a->numerator * b->numerator,
                  a->denominator * b->denominator};
}

// The rounding of one last division never crosses an integer.
std::optional<SymInt> RoundExactly(ScalarOp rounding, const Scalar& x) {
  const bool divides = x.op() == kDiv;
  const auto a = Exactly(divides ? x.operands()[0] : x);
  const auto b = divides ? Exactly(x.operands()[1]) : Fraction{1};
  if (!a || !b || b->numerator.Bounds().min <= 0) return std::nullopt;
  const SymInt top = a->numerator * b->denominator;
  const SymInt bottom = a->denominator * b->numerator;
  if (!top.valid() || !bottom.valid()) return std::nullopt;
  if (bottom == 1) return top;
  if (rounding == kRound) return std::nullopt;
  if (rounding == kCeil) return CeilDiv(top, bottom);
  if (rounding == kFloor) return FloorDiv(top, bottom);
  return FloorDiv(Max(top, 0), bottom) - FloorDiv(Max(-top, 0), bottom);
}

Number Round(const RealFunction& rounding, const Argument& x) {
  if (const std::optional<SymInt> integer = AsSymInt(x)) return {{*integer}};
  if (!IsReal(x)) return {{Converted(x, DType::kInt64)}};
  if (const auto* real = x.As<double>()) {
    if (!(std::abs(*real) < 0x1p63)) return Invalid(*real, " is no int64");
    return {{SymInt(static_cast<int64_t>(rounding.fold(*real, 0)))}};
  }
  const Scalar value = ScalarOf(x);
  if (const auto exact = RoundExactly(rounding.op, value)) return {{*exact}};
  return {{Cast(Scalar::Apply(rounding.op, {value}), DType::kInt64)}};
}

// `op` is kEq, kLt or kLe.
Argument Compare(ScalarOp op, const Argument& a, const Argument& b) {
  const auto holds = [&](auto x, auto y) {
    return op == kEq ? x == y : op == kLt ? x < y : x <= y;
  };
  const DType dtype = IsReal(a) || IsReal(b) ? DType::kFloat64 : DType::kInt64;
  if (const auto x = AsSymInt(a), y = AsSymInt(b); x && y) {
    const Interval gap = (*x - *y).Bounds();
    if (op == kEq ? gap.min == gap.max || !gap.Contains(0)
                  : holds(gap.min, 0) == holds(gap.max, 0)) {
      return {holds(gap.min, 0)};
    }
  } else if (const auto u = AsConstant(a), v = AsConstant(b); u && v) {
    return {holds(*u, *v)};
  }
  return {Scalar::Apply(op, {Converted(a, dtype), Converted(b, dtype)})};
}

Argument Not(const Argument& x) {
  if (!IsBool(x)) return Compare(kEq, x, {SymInt(0)});
  if (const auto* flag = x.As<bool>()) return {!*flag};
  const Scalar value = ScalarOf(x);
  return {value.op() == kNot ? value.operands()[0]
                             : Scalar::Apply(kNot, {value})};
}

// `op` is kAnd or kOr.
Argument Connect(ScalarOp op, const Argument& a, const Argument& b) {
  const bool decisive = op == kOr;
  if (const auto* flag = a.As<bool>()) return *flag == decisive ? a : b;
  if (const auto* flag = b.As<bool>()) return *flag == decisive ? b : a;
  return {Scalar::Apply(op, {ScalarOf(a), ScalarOf(b)})};
}

std::optional<Argument> ApplyLogic(std::string_view name, const Argument& a,
                                   const Argument& b) {
  if (name == "eq") return Compare(kEq, a, b);
  if (name == "ne") return Not(Compare(kEq, a, b));
  if (name == "lt") return Compare(kLt, a, b);
  if (name == "le") return Compare(kLe, a, b);
  if (name == "gt") return Compare(kLt, b, a);
  if (name == "ge") return Compare(kLe, b, a);
  if (!IsBool(a) || !IsBool(b)) return std::nullopt;
  if (name == "and") return Connect(kAnd, a, b);
  if (name == "or") return Connect(kOr, a, b);
  if (name == "xor") return Not(Compare(kEq, a, b));
  return std::nullopt;
}

std::optional<SymInt> ApplyToInts(std::string_view name, const SymInt& a,
                                  const SymInt& b) {
  if (name == "add") return a + b;
  if (name == "sub") return a - b;
  if (name == "mul") return a * b;
  if (name == "floordiv") return FloorDiv(a, b);
  if (name == "mod") return Mod(a, b);
  if (name == "min") return Min(a, b);
  if (name == "max") return Max(a, b);
  const int64_t count = b.AsConstant().value_or(-1);
  if (count < 0 || count > kHighestPower) return std::nullopt;
  if (name == "pow") return Product(std::vector(count, a));
  const SymInt scale = Product(std::vector(count, SymInt(2)));
  if (name == "lshift") return a * scale;
  if (name == "rshift") return FloorDiv(a, scale);
  return std::nullopt;
}

Number ApplyReal(const RealFunction& function, const Argument::List& operands) {
  const auto a = AsConstant(operands.front());
  const auto b = AsConstant(operands.back());
  if (a && b) return {{function.fold(*a, *b)}};
  const bool keeps_ints =
      std::ranges::count(std::array{kAdd, kSub, kMul, kMin, kMax, kNeg, kAbs},
                         function.op) > 0 &&
      std::ranges::none_of(operands, IsReal);
  std::vector<Scalar> values;
  for (const Argument& operand : operands) {
    values.push_back(
        Converted(operand, keeps_ints ? DType::kInt64 : DType::kFloat64));
  }
  return {{Scalar::Apply(function.op, std::move(values))}};
}

Number Choose(const Argument& condition, const Argument& a, const Argument& b) {
  if (const auto* flag = condition.As<bool>()) return *flag ? a : b;
  const DType dtype = std::max(ScalarOf(a).dtype(), ScalarOf(b).dtype());
  return {{Select(Converted(condition, DType::kBool), Converted(a, dtype),
                  Converted(b, dtype))}};
}

std::optional<Number> ApplyUnary(std::string_view name, const Argument& x) {
  if (name == "pos") return x;
  if (name == "not") return Not(x);
  if (name == "bool") return Not(Not(x));
  if (name == "float") {
    if (const auto constant = AsConstant(x)) return Argument{*constant};
    return Argument{Converted(x, DType::kFloat64)};
  }
  for (const RealFunction& rounding : kRoundings) {
    if (rounding.name == name) return Round(rounding, x);
  }
  if (const std::optional<SymInt> integer = AsSymInt(x)) {
    if (name == "neg") return Argument{-*integer};
    if (name == "abs") return Argument{Max(*integer, -*integer)};
  }
  return std::nullopt;
}

std::optional<Number> ApplyBinary(std::string_view name, const Argument& a,
                                  const Argument& b) {
  if (std::optional<Argument> truth = ApplyLogic(name, a, b)) return *truth;
  const std::optional<SymInt> x = AsSymInt(a);
  const std::optional<SymInt> y = AsSymInt(b);
  const auto result = x && y ? ApplyToInts(name, *x, *y) : std::nullopt;
  if (!result) return std::nullopt;
  if (!result->valid()) return Invalid("it", kWhyInvalid);
  return Argument{*result};
}

}  // namespace

bool IsNumber(const Argument& argument) {
  return AsSymInt(argument) || argument.As<double>() != nullptr ||
         argument.As<Scalar>() != nullptr;
}

Scalar ScalarOf(const Argument& number) {
  if (const auto* flag = number.As<bool>()) {
    return Scalar::Of(Literal::Int(DType::kBool, *flag ? 1 : 0));
  }
  if (const auto* real = number.As<double>()) {
    return Scalar::Of(Literal::Float(DType::kFloat64, *real));
  }
  const auto* integer = number.As<SymInt>();
  if (integer == nullptr) return std::get<Scalar>(number.content);
  const std::optional<int64_t> constant = integer->AsConstant();
  return constant ? Scalar::Of(Literal::Int(DType::kInt64, *constant))
                  : Scalar::Index(*integer);
}

absl::StatusOr<Argument> ApplyToNumbers(std::string_view function,
                                        const Argument::List& operands) {
  const std::string_view name = absl::StripSuffix(
      absl::StripPrefix(absl::StripPrefix(function, "_"), "sym_"), "_");
  for (const Argument& operand : operands) {
    if (const auto* error = operand.As<absl::Status>()) return *error;
    if (!IsNumber(operand)) return Unsupported("it takes only numbers");
  }
  if (name == "ite" && operands.size() == 3) {
    return Choose(operands[0], operands[1], operands[2]);
  }
  if (operands.size() > 2) {
    Argument all = operands.front();
    for (auto next = operands.begin() + 1; next != operands.end(); ++next) {
      ASSIGN_OR_RETURN(all, ApplyToNumbers(name, {all, *next}));
    }
    return all;
  }
  std::optional<Number> result;
  if (operands.size() == 1) result = ApplyUnary(name, operands[0]);
  if (operands.size() == 2) {
    result = ApplyBinary(name, operands[0], operands[1]);
  }
  if (result) return *std::move(result);
  for (const RealFunction& real : kRealFunctions) {
    if (real.name == name && Arity(real.op) == std::ssize(operands)) {
      return ApplyReal(real, operands);
    }
  }
  return Unsupported("this function is not supported for such numbers");
}

std::optional<SymInt> UpperBound(const Scalar& value) {
  const auto ceiling = [](double x) -> std::optional<SymInt> {
    if (!(x >= 0 && x < 0x1p31)) return std::nullopt;
    return static_cast<int64_t>(std::ceil(x));
  };
  const ScalarOp op = value.op();
  if (op == kLiteral) return ceiling(value.literal().AsDouble());
  if (op == kIndex && value.index().Bounds().min >= 0) return value.index();
  if (Arity(op) == 0) return std::nullopt;
  std::optional<SymInt> a = UpperBound(value.operands()[0]);
  if (!a || op == kCast || op == kSqrt || op == kFloor || op == kCeil ||
      op == kTrunc || op == kRound) {
    return a;
  }
  const Scalar& last = value.operands().back();
  if (op == kDiv && last.op() == kLiteral) {
    const auto inverse = ceiling(1 / last.literal().AsDouble());
    return inverse ? std::optional(*a * (*inverse + 1)) : std::nullopt;
  }
  const std::optional<SymInt> b = UpperBound(last);
  if (!b || (op != kAdd && op != kMul)) return std::nullopt;
  return op == kAdd ? *a + *b : *a * *b;
}

}  // namespace polyloom::torch
