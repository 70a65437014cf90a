// Elementwise arithmetic, comparisons and logic.

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using enum ScalarOp;

// `self` and `other`, both as `dtype`.
std::pair<Tensor, Tensor> OperandsAs(const Arguments& a, DType dtype) {
  return {Convert(a.self(), dtype), Convert(a.tensor("other"), dtype)};
}

DType CommonType(const Arguments& a) {
  return ResultType(a, {"self", "other"});
}

std::pair<Tensor, Tensor> Promoted(const Arguments& a) {
  return OperandsAs(a, CommonType(a));
}

Tensor AsFloat(const Tensor& x) { return Convert(x, FloatType(x.dtype())); }
Tensor IsNan(const Tensor& x) { return Elementwise(kNe, {x, x}); }
Tensor IsZero(const Tensor& x) {
  return Elementwise(kEq, {x, ScalarLike(x, 0)});
}
Tensor IsNegative(const Tensor& x) {
  return Elementwise(kLt, {x, ScalarLike(x, 0)});
}
Tensor Times(const Tensor& x, const Tensor& y) {
  return Elementwise(OpOf(Combiner::kMul, x.dtype()), {x, y});
}

template <ScalarOp kOp>
Tensor Unary(const Arguments& a) {
  return Elementwise(kOp, {a.self()});
}

template <ScalarOp kOp>
Tensor RealFunction(const Arguments& a) {
  return Elementwise(kOp, {AsFloat(a.self())});
}

template <ScalarOp kOp>
Tensor Rounding(const Arguments& a) {
  return IsFloat(a.self().dtype()) ? Unary<kOp>(a) : a.self();
}

template <ScalarOp kOp>
Tensor Binary(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Elementwise(kOp, {x, y});
}

template <ScalarOp kOp>
Tensor Swapped(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Elementwise(kOp, {y, x});
}

template <ScalarOp kOp>
Tensor Logical(const Arguments& a) {
  const auto [x, y] = OperandsAs(a, DType::kBool);
  return Elementwise(kOp, {x, y});
}

// fmax and fmin.
template <ScalarOp kOp>
Tensor IgnoringNan(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Where(IsNan(x), y, Where(IsNan(y), x, Elementwise(kOp, {x, y})));
}

Tensor TimesAlpha(const Arguments& a, const Tensor& x) {
  if (a.real("alpha") == 1) return x;
  return Times(x, Convert(a.tensor("alpha"), x.dtype()));
}

Tensor Add(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Elementwise(OpOf(Combiner::kAdd, x.dtype()), {x, TimesAlpha(a, y)});
}

Tensor Subtract(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return x - TimesAlpha(a, y);
}

Tensor SubtractFromOther(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return y - TimesAlpha(a, x);
}

Tensor Multiply(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Times(x, y);
}

Tensor Truncate(const Tensor& x) {
  if (!IsFloat(x.dtype())) return x;
  return Where(IsNegative(x), Elementwise(kCeil, {x}),
               Elementwise(kFloor, {x}));
}

// Whether truncating division, which left `rest`, rounded up.
Tensor RoundedUp(const Tensor& rest, const Tensor& divisor) {
  const Tensor signs_differ =
      Elementwise(kXor, {IsNegative(rest), IsNegative(divisor)});
  return Elementwise(kAnd, {Cast(rest, DType::kBool), signs_differ});
}

Tensor Remainder(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  const Tensor rest = Elementwise(kRem, {x, y});
  return Where(RoundedUp(rest, y), rest + y, rest);
}

// As in Python: floor(x / y) is wrong where x / y rounds up to a whole number.
Tensor FloorDivide(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  const Tensor rest = Elementwise(kRem, {x, y});
  const Tensor excess = Cast(RoundedUp(rest, y), x.dtype());
  if (!IsFloat(x.dtype())) return x / y - excess;
  const Tensor whole = Elementwise(kRound, {(x - rest) / y - excess});
  return Where(IsZero(y), x / y, Where(IsZero(whole), x / y * 0.0, whole));
}

Tensor Divide(const Arguments& a) {
  if (!a.has("rounding_mode")) {
    const auto [x, y] = OperandsAs(a, FloatType(CommonType(a)));
    return x / y;
  }
  const std::string& mode = a.text("rounding_mode");
  if (mode == "floor") return FloorDivide(a);
  if (mode == "trunc") return Truncate(Binary<kDiv>(a));
  return Invalid("the rounding mode ", mode, " is unknown");
}

Tensor WholePower(const Tensor& x, int64_t exponent) {
  if (exponent == 0) return Expand(ScalarLike(x, 1), x.shape());
  if (exponent == 1) return x;
  const Tensor even = WholePower(Times(x, x), exponent / 2);
  return exponent % 2 == 0 ? even : Times(even, x);
}

// Has the special cases of PyTorch, which differ from pow() at -0 and -inf.
Tensor Power(const Arguments& a) {
  const DType dtype = ResultType(a, {"self", "exponent"});
  const Tensor x = Convert(a.self(), dtype);
  const double exponent = a.real("exponent");
  if (!IsFloat(dtype)) {
    if (exponent >= 0 && exponent <= 64) {
      return WholePower(x, std::lround(exponent));
    }
    return Unsupported("an integer's exponent must be a number from 0 to 64");
  }
  if (exponent == 0.5) return Sqrt(x);
  if (exponent == -0.5) return Rsqrt(x);
  if (exponent == std::round(exponent) && exponent >= -2 && exponent <= 3) {
    const Tensor power = WholePower(x, std::lround(std::abs(exponent)));
    return exponent < 0 ? 1.0 / power : power;
  }
  return Elementwise(kPow, {x, Convert(a.tensor("exponent"), dtype)});
}

Tensor Sign(const Arguments& a) {
  const Tensor x = a.self();
  if (x.dtype() == DType::kBool) return x;
  return Cast(Elementwise(kLt, {ScalarLike(x, 0), x}), x.dtype()) -
         Cast(IsNegative(x), x.dtype());
}

Tensor Choose(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Where(Cast(a.tensor("condition"), DType::kBool), x, y);
}

Tensor MaskedFill(const Arguments& a) {
  return Where(a.tensor("mask"), Convert(a.tensor("value"), a.self().dtype()),
               a.self());
}

Tensor Clamp(const Arguments& a) {
  const DType dtype = ResultType(a, {"self", "min", "max"});
  Tensor x = Convert(a.self(), dtype);
  if (a.has("min")) x = Maximum(x, Convert(a.tensor("min"), dtype));
  if (a.has("max")) x = Minimum(x, Convert(a.tensor("max"), dtype));
  return x;
}

}  // namespace

std::vector<Lowering> ArithmeticLowerings() {
  constexpr std::string_view kOne = "Tensor self";
  constexpr std::string_view kTwo = "Tensor self, Tensor other";
  constexpr std::string_view kScaled =
      "Tensor self, Tensor other, Scalar alpha=1";
  return {
      {"add.Tensor add.Scalar", kScaled, Add},
      {"sub.Tensor sub.Scalar", kScaled, Subtract},
      {"rsub.Tensor rsub.Scalar", kScaled, SubtractFromOther},
      {"mul.Tensor mul.Scalar", kTwo, Multiply},
      {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode "
       "true_divide.Tensor",
       "Tensor self, Tensor other, str? rounding_mode=None", Divide},
      {"floor_divide floor_divide.Scalar", kTwo, FloorDivide},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", kTwo,
       Remainder},
      {"fmod.Tensor fmod.Scalar", kTwo, Binary<kRem>},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar",
       "Tensor self, Tensor exponent", Power},
      {"square", kOne, +[](const Arguments& a) { return a.self() * a.self(); }},
      {"neg", kOne, Unary<kNeg>},
      {"abs", kOne, Unary<kAbs>},
      {"sign", kOne, Sign},
      {"reciprocal", kOne,
       +[](const Arguments& a) { return 1.0 / AsFloat(a.self()); }},
      {"rsqrt", kOne,
       +[](const Arguments& a) { return Rsqrt(AsFloat(a.self())); }},
      {"sqrt", kOne, RealFunction<kSqrt>},
      {"exp", kOne, RealFunction<kExp>},
      {"log", kOne, RealFunction<kLog>},
      {"tanh", kOne, RealFunction<kTanh>},
      {"erf", kOne, RealFunction<kErf>},
      {"sin", kOne, RealFunction<kSin>},
      {"cos", kOne, RealFunction<kCos>},
      {"floor", kOne, Rounding<kFloor>},
      {"ceil", kOne, Rounding<kCeil>},
      {"round", kOne, Rounding<kRound>},
      {"trunc", kOne, +[](const Arguments& a) { return Truncate(a.self()); }},

      {"maximum max.other", kTwo, Binary<kMax>},
      {"minimum min.other", kTwo, Binary<kMin>},
      {"fmax", kTwo, IgnoringNan<kMax>},
      {"fmin", kTwo, IgnoringNan<kMin>},
      {"clamp clamp.Tensor clip clamp_min clamp_min.Tensor clamp_max "
       "clamp_max.Tensor",
       "Tensor self, Tensor? min=None, Tensor? max=None", Clamp},
      {"where.self where.ScalarSelf where.ScalarOther where.Scalar",
       "Tensor condition, Tensor self, Tensor other", Choose},
      {"masked_fill.Tensor masked_fill.Scalar",
       "Tensor self, Tensor mask, Tensor value", MaskedFill},

      {"eq.Tensor eq.Scalar", kTwo, Binary<kEq>},
      {"ne.Tensor ne.Scalar", kTwo, Binary<kNe>},
      {"lt.Tensor lt.Scalar", kTwo, Binary<kLt>},
      {"le.Tensor le.Scalar", kTwo, Binary<kLe>},
      {"gt.Tensor gt.Scalar", kTwo, Swapped<kLt>},
      {"ge.Tensor ge.Scalar", kTwo, Swapped<kLe>},
      {"isnan", kOne, +[](const Arguments& a) { return IsNan(a.self()); }},

      {"logical_not", kOne,
       +[](const Arguments& a) { return IsZero(a.self()); }},
      {"logical_and", kTwo, Logical<kAnd>},
      {"logical_or", kTwo, Logical<kOr>},
      {"logical_xor", kTwo, Logical<kXor>},
      {"bitwise_not", kOne, Unary<kNot>},
      {"bitwise_and.Tensor bitwise_and.Scalar __and__.Tensor __and__.Scalar",
       kTwo, Binary<kAnd>},
      {"bitwise_or.Tensor bitwise_or.Scalar __or__.Tensor __or__.Scalar", kTwo,
       Binary<kOr>},
      {"bitwise_xor.Tensor bitwise_xor.Scalar __xor__.Tensor __xor__.Scalar",
       kTwo, Binary<kXor>},
  };
}

}  // namespace polyloom::torch
