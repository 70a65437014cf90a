// Elementwise functions of real numbers.

#include <limits>
#include <numbers>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using enum ScalarOp;
using std::numbers::pi, std::numbers::sqrt2;

template <ScalarOp kOp>
Tensor Function(const Arguments& a) {
  return Elementwise(kOp, {AsFloat(a.self())});
}

template <ScalarOp kOp>
Tensor OfTwo(const Arguments& a) {
  const auto [x, y] = PromotedToFloat(a);
  return Elementwise(kOp, {x, y});
}

Tensor NextAfter(const Arguments& a) {
  if (IsHalf(ResultType(a, {"self", "other"}))) {
    return Unsupported("float16 and bfloat16 are not supported");
  }
  return OfTwo<kNextafter>(a);
}

// In float64, where the power of two alone does not overflow so soon.
Tensor TimesPowerOfTwo(const Arguments& a) {
  const DType dtype = Widened(FloatType(ResultType(a, {"self", "other"})));
  const Tensor x = Convert(a.self(), DType::kFloat64);
  const Tensor exponent = Convert(a.tensor("other"), DType::kFloat64);
  return Cast(x * Elementwise(kExp2, {exponent}), dtype);
}

// Equal operands are set apart, since infinities have no difference.
template <bool kBaseTwo>
Tensor LogOfSum(const Arguments& a) {
  const auto [x, y] = PromotedToFloat(a);
  const Tensor gap = Where(Equal(x, y), 0, -Abs(x - y));
  const Tensor rest = Log1p(Elementwise(kBaseTwo ? kExp2 : kExp, {gap}));
  return Maximum(x, y) + (kBaseTwo ? rest * std::numbers::log2e : rest);
}

// x*log(y), which is 0 where x is, unless y is NaN.
template <ScalarOp kLogarithm>
Tensor TimesLog(const Arguments& a) {
  const auto [x, y] = PromotedToFloat(a);
  return Where(Equal(x, 0) & ~IsNan(y), 0, x * Elementwise(kLogarithm, {y}));
}

Tensor Entropy(const Arguments& a) {
  const Tensor x = AsFloat(a.self());
  return Where(x < 0, -std::numeric_limits<double>::infinity(),
               Where(Equal(x, 0), 0, -x * Log(x)));
}

Tensor Logit(const Arguments& a) {
  Tensor x = AsFloat(a.self());
  if (a.has("eps") && a.real("eps") >= 0) {
    const Tensor low = ScalarLike(x, a.real("eps"));
    const Tensor high = -low + 1.0;
    x = Where(x < low, low, Where(x > high, high, x));
  }
  return Log(x / (-x + 1.0));
}

Tensor Sinc(const Arguments& a) {
  const Tensor angle = AsFloat(a.self()) * pi;
  return Where(Equal(angle, 0), 1, Elementwise(kSin, {angle}) / angle);
}

Tensor Angle(const Arguments& a) {
  const Tensor x = AsFloat(a.self());
  return Where(IsNan(x), x, Cast(x < 0, x.dtype()) * pi);
}

Tensor NormalDistribution(const Arguments& a) {
  return (Elementwise(kErf, {AsFloat(a.self()) * (1 / sqrt2)}) + 1.0) * 0.5;
}

}  // namespace

std::vector<Lowering> FunctionLowerings() {
  return {
      {"sqrt", kUnary, Function<kSqrt>},
      {"rsqrt", kUnary,
       +[](const Arguments& a) { return Rsqrt(AsFloat(a.self())); }},
      {"hypot", kBinary, OfTwo<kHypot>},
      {"copysign.Tensor copysign.Scalar", kBinary, OfTwo<kCopysign>},
      {"nextafter", kBinary, NextAfter},
      {"ldexp.Tensor", kBinary, TimesPowerOfTwo},

      {"exp", kUnary, Function<kExp>},
      {"exp2 special_exp2", kUnary, Function<kExp2>},
      {"expm1 special_expm1", kUnary, Function<kExpm1>},
      {"log", kUnary, Function<kLog>},
      {"log2", kUnary, Function<kLog2>},
      {"log10", kUnary, Function<kLog10>},
      {"log1p special_log1p", kUnary, Function<kLog1p>},
      {"logaddexp", kBinary, LogOfSum<false>},
      {"logaddexp2", kBinary, LogOfSum<true>},
      {"xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other", kBinary,
       TimesLog<kLog>},
      {"special_xlog1py special_xlog1py.self_scalar "
       "special_xlog1py.other_scalar",
       kBinary, TimesLog<kLog1p>},
      {"special_entr", kUnary, Entropy},
      {"logit special_logit", "Tensor self, float? eps=None", Logit},

      {"sin", kUnary, Function<kSin>},
      {"cos", kUnary, Function<kCos>},
      {"tan", kUnary, Function<kTan>},
      {"asin arcsin", kUnary, Function<kAsin>},
      {"acos arccos", kUnary, Function<kAcos>},
      {"atan arctan", kUnary, Function<kAtan>},
      {"atan2 arctan2", kBinary, OfTwo<kAtan2>},
      {"sinc special_sinc", kUnary, Sinc},
      {"angle", kUnary, Angle},
      {"deg2rad", kUnary,
       +[](const Arguments& a) { return AsFloat(a.self()) * (pi / 180); }},
      {"rad2deg", kUnary,
       +[](const Arguments& a) { return AsFloat(a.self()) * (180 / pi); }},

      {"sinh", kUnary, Function<kSinh>},
      {"cosh", kUnary, Function<kCosh>},
      {"tanh", kUnary, Function<kTanh>},
      {"asinh arcsinh", kUnary, Function<kAsinh>},
      {"acosh arccosh", kUnary, Function<kAcosh>},
      {"atanh arctanh", kUnary, Function<kAtanh>},

      {"erf special_erf", kUnary, Function<kErf>},
      {"erfc special_erfc", kUnary, Function<kErfc>},
      {"special_ndtr", kUnary, NormalDistribution},
  };
}

}  // namespace polyloom::torch
