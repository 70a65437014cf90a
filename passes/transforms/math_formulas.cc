#include "passes/transforms/math_formulas.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <numbers>
#include <utility>

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The head has few enough bits for its product with an exponent to be exact.
constexpr double kLn2Head = 0.693115234375;
constexpr double kLn2Tail = std::numbers::ln2 - kLn2Head;

Scalar Float(double value) {
  return Scalar::Of(Literal::Float(DType::kFloat32, value));
}

Scalar Int(int64_t value) {
  return Scalar::Of(Literal::Int(DType::kInt32, value));
}

Scalar Bitcast(const Scalar& value, DType dtype) {
  return Scalar::Apply(kBitcast, {value}, dtype);
}

Scalar Double(double value) {
  return Scalar::Of(Literal::Float(DType::kFloat64, value));
}

Scalar Long(int64_t value) {
  return Scalar::Of(Literal::Int(DType::kInt64, value));
}

Scalar Wide(const Scalar& x) { return Cast(x, DType::kFloat64); }
Scalar Narrow(const Scalar& x) { return Cast(x, DType::kFloat32); }

template <typename... Operands>
Scalar Apply(ScalarOp op, const Operands&... operands) {
  return Scalar::Apply(op, {operands...});
}

Scalar Abs(const Scalar& x) { return Apply(kAbs, x); }
Scalar Less(const Scalar& a, const Scalar& b) { return Apply(kLt, a, b); }

Scalar Equals(const Scalar& x, double value) {
  return Apply(kEq, x, LiteralLike(x, value));
}

Scalar Clamp(const Scalar& x, double low, double high) {
  return Apply(kMin, Apply(kMax, x, LiteralLike(x, low)), LiteralLike(x, high));
}

// `sign` has no bit but the highest.
Scalar FlipSign(const Scalar& x, const Scalar& sign) {
  return Bitcast(Apply(kXor, Bitcast(x, DType::kInt32), sign), DType::kFloat32);
}

Scalar TimesSignOf(const Scalar& x, const Scalar& value) {
  return FlipSign(value, Apply(kAnd, Bitcast(x, DType::kInt32),
                               Int(std::numeric_limits<int32_t>::min())));
}

// The highest power comes first.
Scalar Polynomial(const Scalar& x, absl::Span<const double> coefficients) {
  Scalar sum = LiteralLike(x, coefficients.front());
  for (const double next : coefficients.subspan(1)) {
    sum = sum * x + LiteralLike(x, next);
  }
  return sum;
}

Scalar PowerOfTwo(const Scalar& exponent) {
  return Bitcast(Apply(kShl, exponent + Int(127), Int(23)), DType::kFloat32);
}

// `result`, where `x` is positive and finite.
Scalar AtEndsOfLog(const Scalar& x, const Scalar& result) {
  return Select(
      Less(LiteralLike(x, 0), x),
      Select(Less(x, LiteralLike(x, kInfinity)), result, x),
      Select(Equals(x, 0), LiteralLike(x, -kInfinity), LiteralLike(x, kNan)));
}

// Adding this rounds to an integer, and leaves it in the low bits.
constexpr double kRounder = 0x1.8p23;

// 2^n * e^r, where `shifted` is n + kRounder.
Scalar ScaledExp(const Scalar& shifted, const Scalar& r) {
  // A minimax fit for |r| <= (ln 2) / 2, with a relative error of 3.1e-9.
  const Scalar series = Polynomial(r, {0.001381432, 0.008368851, 0.0416684,
                                       0.1666652, 0.49999994, 1.0, 1.0});

  // In two factors, each of which is normal even where 2^n is not.
  const Scalar exponent =
      Bitcast(shifted, DType::kInt32) - Bitcast(Float(kRounder), DType::kInt32);
  const Scalar half = Apply(kShr, exponent, Int(1));
  return series * PowerOfTwo(half) * PowerOfTwo(exponent - half);
}

Scalar Exp(const Scalar& argument) {
  // Beyond these the result is zero or infinite already.
  const Scalar x = Clamp(argument, -104, 89);
  const Scalar shifted = x * Float(std::numbers::log2e) + Float(kRounder);
  const Scalar n = shifted - Float(kRounder);
  return ScaledExp(shifted, x - n * Float(kLn2Head) - n * Float(kLn2Tail));
}

Scalar Exp2(const Scalar& argument) {
  const Scalar x = Clamp(argument, -151, 129);
  const Scalar shifted = x + Float(kRounder);
  return ScaledExp(
      shifted, (x - (shifted - Float(kRounder))) * Float(std::numbers::ln2));
}

// ln x is n ln 2 + ln(1 + f), where 1 + f is within a factor of sqrt 2 of 1.
Scalar Log(const Scalar& x) {
  const Scalar is_subnormal = Less(x, Float(0x1p-126));
  const Scalar bits =
      Bitcast(Select(is_subnormal, x * Float(0x1p24), x), DType::kInt32);
  const Scalar exponent =
      Apply(kShr, bits - Bitcast(Float(std::numbers::sqrt2 / 2), DType::kInt32),
            Int(23));
  const Scalar f =
      Bitcast(bits - Apply(kShl, exponent, Int(23)), DType::kFloat32) -
      Float(1);
  const Scalar n = Cast(exponent, DType::kFloat32) -
                   Select(is_subnormal, Float(24), Float(0));

  // The series of 2 atanh s, with its first term 2s written as f - sf.
  const Scalar s = f / (f + Float(2));
  const Scalar square = s * s;
  const Scalar rest =
      square * Polynomial(square, {2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3});
  return AtEndsOfLog(
      x, n * Float(kLn2Head) + (f + (s * (rest - f) + n * Float(kLn2Tail))));
}

// ln(1 + d) / d changes so slowly that the rounding of 1 + x does not show in
// it.
Scalar Log1p(const Scalar& x) {
  const Scalar sum = x + Float(1);
  const Scalar rounded = sum - Float(1);
  return Select(Apply(kOr, Equals(rounded, 0), Equals(rounded, kInfinity)), x,
                Log(sum) * (x / rounded));
}

// erf |x| is u / (u + 1), where u + 1 is (1 + |x| p(|x|) / 8)^8. Near 1 only
// that division's rounding shows, so GELU's 1 + erf x keeps what digits it can.
Scalar Erf(const Scalar& x) {
  // Beyond this the result rounds to 1.
  const Scalar size = Apply(kMin, Abs(x), Float(4));
  // A minimax fit, with a relative error of 3.5e-8 in the result. Its even and
  // odd powers are two chains, which run side by side.
  const Scalar square = size * size;
  Scalar u = size * (Polynomial(square, {4.5639175e-05, 0.00046446698,
                                         0.010904399, 0.1963622, 1.1283792}) +
                     size * Polynomial(square, {-9.3033384e-05, 0.0017694548,
                                                0.026870882, 0.7161935}));
  // Three squarings, without the 1 beside which a small u would round away.
  for (const double scale : {16, 8, 4}) {
    u = u * (u * Float(1 / scale) + Float(1));
  }

  return TimesSignOf(x, u / (u + Float(1)));
}

// x p(x^2) / q(x^2), a minimax fit with a relative error of 2e-8.
Scalar Tanh(const Scalar& x) {
  constexpr double kEnd = 9.02;  // From here on the result rounds to 1.
  const Scalar square = x * x;
  const Scalar p = Polynomial(
      square, {1.3319095e-08, 2.05835e-05, 0.0034940357, 0.13379718, 1.0});
  const Scalar q = Polynomial(
      square, {7.7620297e-07, 0.00032830948, 0.025871078, 0.46713033, 1.0});
  const Scalar is_beyond = Less(Float(kEnd * kEnd), square);
  return Clamp(Select(is_beyond, x, x * (p / q)), -1, 1);
}

// In float64, e^x and ln x have digits to spare for the functions that are
// written in terms of them.

// With a relative error of 1e-11, as far as a float32 has room for it.
Scalar WideExp(const Scalar& argument) {
  const Scalar x = Clamp(argument, -128, 128);
  const Scalar rounder = Double(0x1.8p52);
  const Scalar shifted = x * Double(std::numbers::log2e) + rounder;
  const Scalar r = x - (shifted - rounder) * Double(std::numbers::ln2);
  const Scalar series =
      Polynomial(r, {1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720,
                     1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0});
  const Scalar exponent = Bitcast(shifted, DType::kInt64) + Long(1023);
  return series * Bitcast(Apply(kShl, exponent, Long(52)), DType::kFloat64);
}

// As Log(), with a relative error of 2e-12, for what is not subnormal.
Scalar WideLog(const Scalar& x) {
  const Scalar bits = Bitcast(x, DType::kInt64);
  const Scalar exponent = Apply(
      kShr, bits - Bitcast(Double(std::numbers::sqrt2 / 2), DType::kInt64),
      Long(52));
  const Scalar m =
      Bitcast(bits - Apply(kShl, exponent, Long(52)), DType::kFloat64);
  const Scalar s = (m - Double(1)) / (m + Double(1));
  const Scalar n = Wide(Cast(exponent, DType::kInt32));
  return AtEndsOfLog(
      x, n * Double(std::numbers::ln2) +
             s * Polynomial(s * s, {2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7,
                                    2.0 / 5, 2.0 / 3, 2.0}));
}

// `x` itself where a function that starts as x does not yet differ from it.
Scalar NearZeroOr(const Scalar& x, const Scalar& wide) {
  return Select(Less(Abs(x), Float(0x1p-25)), x, Narrow(wide));
}

Scalar Expm1(const Scalar& x) {
  return NearZeroOr(x, WideExp(Wide(x)) - Double(1));
}

Scalar Log2(const Scalar& x) {
  return Narrow(WideLog(Wide(x)) * Double(std::numbers::log2e));
}

Scalar Log10(const Scalar& x) {
  return Narrow(WideLog(Wide(x)) * Double(std::numbers::log10e));
}

Scalar Sinh(const Scalar& x) {
  const Scalar e = WideExp(Wide(x));
  return NearZeroOr(x, (e - Double(1) / e) * Double(0.5));
}

Scalar Cosh(const Scalar& x) {
  const Scalar e = WideExp(Wide(x));
  return Narrow((e + Double(1) / e) * Double(0.5));
}

Scalar Asinh(const Scalar& x) {
  const Scalar size = Wide(Abs(x));
  const Scalar root = Apply(kSqrt, size * size + Double(1));
  return TimesSignOf(x, NearZeroOr(Abs(x), WideLog(size + root)));
}

Scalar Acosh(const Scalar& x) {
  const Scalar wide = Wide(x);
  const Scalar root = Apply(kSqrt, wide * wide - Double(1));
  return Select(Less(x, Float(1)), Float(kNan), Narrow(WideLog(wide + root)));
}

Scalar Atanh(const Scalar& x) {
  const Scalar ratio = (Double(1) + Wide(x)) / (Double(1) - Wide(x));
  return NearZeroOr(x, WideLog(ratio) * Double(0.5));
}

// t e^(p(t) - x^2), where t is 2 / (2 + |x|). The fit is within 1e-8.
Scalar Erfc(const Scalar& x) {
  const Scalar size = Wide(Abs(x));
  const Scalar t = Double(2) / (Double(2) + size);
  const Scalar p = Polynomial(
      t, {-0.140591566203, 0.964210658441, -2.76805992834, 4.21007621331,
          -3.52847994872, 1.65513322198, -0.707927964733, 0.224900542677,
          0.354638096126, 1.00167235536, -1.26557167696});
  const Scalar tail = t * WideExp(p - size * size);
  return Narrow(Select(Less(x, Float(0)), Double(2) - tail, tail));
}

Scalar Pow(const Scalar& x, const Scalar& y) {
  // A larger exponent is even.
  const Scalar small = Select(Less(Abs(y), Float(0x1p24)), y, Float(2));
  const Scalar whole = Cast(small, DType::kInt32);
  const Scalar is_whole = Apply(kEq, Cast(whole, DType::kFloat32), small);
  const Scalar size = Narrow(WideExp(Wide(y) * WideLog(Wide(Abs(x)))));
  const Scalar is_one = Apply(kOr, Equals(y, 0), Equals(Abs(x), 1));
  const Scalar magnitude = Select(is_one, Float(1), size);
  const Scalar sign =
      Apply(kAnd, Bitcast(x, DType::kInt32), Apply(kShl, whole, Int(31)));
  const Scalar is_negative =
      Apply(kAnd, Less(x, Float(0)), Less(Float(-kInfinity), x));
  const Scalar has_no_root = Select(
      is_whole, Apply(kAnd, Equals(x, -1), Apply(kNe, y, y)), is_negative);
  return Select(has_no_root, Float(kNan),
                FlipSign(magnitude, Select(is_whole, sign, Int(0))));
}

Scalar Hypot(const Scalar& x, const Scalar& y) {
  return Select(
      Apply(kOr, Equals(Abs(x), kInfinity), Equals(Abs(y), kInfinity)),
      Float(kInfinity),
      Narrow(Apply(kSqrt, Wide(x) * Wide(x) + Wide(y) * Wide(y))));
}

// |x| / 2 pi, but for a few whole turns. Each piece of 1 / 2 pi other than the
// last has so few bits that its product is exact, however large x is.
Scalar Turns(const Scalar& x) {
  const Scalar rounder = Double(0x1p52);
  Scalar sum = Double(0);
  for (const double piece :
       {0x1.45f306dp-3, 0x1.9391054p-32, 0x1.4fe13abp-61, 0x1.d1f534dp-90,
        0x1.b81b6c5p-119, 0x1.5993c439041fep-150}) {
    const Scalar product = Wide(Abs(x)) * Double(piece);
    const Scalar small = Select(Less(product, rounder), product, rounder);
    sum = sum + (small - ((small + rounder) - rounder));
  }
  return sum;
}

// sin(|x| + 2 pi `phase`), from the nearest whole number of half turns.
Scalar Wave(const Scalar& x, double phase) {
  constexpr double kEvenBias = 16;
  const Scalar halves = (Turns(x) + Double(phase)) * Double(2);
  const Scalar n = Cast(halves + Double(kEvenBias + 0.5), DType::kInt32);
  const Scalar r = Narrow((halves - (Wide(n) - Double(kEvenBias))) *
                          Double(std::numbers::pi));
  // A minimax fit, with a relative error of 6e-9.
  const Scalar square = r * r;
  const Scalar sine =
      r + r * square *
              Polynomial(square, {2.6057745e-06, -0.000198096003, 0.00833306621,
                                  -0.166666595});
  return Select(Less(Abs(x), Float(kInfinity)),
                FlipSign(Clamp(sine, -1, 1), Apply(kShl, n, Int(31))),
                Float(kNan));
}

Scalar Sin(const Scalar& x) {
  return Select(Equals(x, 0), x, TimesSignOf(x, Wave(x, 0)));
}

Scalar Cos(const Scalar& x) {
  return Select(Less(Abs(x), Float(0x1p-12)), Float(1), Wave(x, 0.25));
}

Scalar Tan(const Scalar& x) { return Sin(x) / Cos(x); }

// The angle within an octant, mirrored into its place.
Scalar Atan2(const Scalar& y, const Scalar& x) {
  const Scalar is_steep = Less(Abs(x), Abs(y));
  const Scalar low = Select(is_steep, Abs(x), Abs(y));
  const Scalar high = Select(is_steep, Abs(y), Abs(x));
  // Two zeros, or two infinities, have no quotient.
  const Scalar t =
      Select(Apply(kEq, low, high), Select(Equals(low, 0), Float(0), Float(1)),
             low / high);
  // A minimax fit, with a relative error of 1.7e-8.
  const Scalar square = t * t;
  const Scalar octant =
      t + t * square *
              Polynomial(square, {0.00292068767, -0.0163679107, 0.0432118342,
                                  -0.0755221216, 0.106660037, -0.142110551,
                                  0.199937728, -0.333331527});
  const Scalar quadrant =
      Select(is_steep, Float(std::numbers::pi / 2) - octant, octant);
  const Scalar is_left = Less(Bitcast(x, DType::kInt32), Int(0));
  return TimesSignOf(
      y, Select(is_left, Float(std::numbers::pi) - quadrant, quadrant));
}

Scalar Atan(const Scalar& x) { return Atan2(x, Float(1)); }

Scalar OtherLeg(const Scalar& x) {
  return Apply(kSqrt, (Float(1) - x) * (Float(1) + x));
}

Scalar Asin(const Scalar& x) { return Atan2(x, OtherLeg(x)); }
Scalar Acos(const Scalar& x) { return Atan2(OtherLeg(x), x); }

template <Scalar (*kFunction)(const Scalar&)>
Scalar Unary(absl::Span<const Scalar> operands) {
  return kFunction(operands[0]);
}

template <Scalar (*kFunction)(const Scalar&, const Scalar&)>
Scalar Binary(absl::Span<const Scalar> operands) {
  return kFunction(operands[0], operands[1]);
}

constexpr std::pair<ScalarOp, MathFormula> kFormulas[] = {
    {kAcos, Unary<Acos>},   {kAcosh, Unary<Acosh>}, {kAsin, Unary<Asin>},
    {kAsinh, Unary<Asinh>}, {kAtan, Unary<Atan>},   {kAtan2, Binary<Atan2>},
    {kAtanh, Unary<Atanh>}, {kCos, Unary<Cos>},     {kCosh, Unary<Cosh>},
    {kErf, Unary<Erf>},     {kErfc, Unary<Erfc>},   {kExp, Unary<Exp>},
    {kExp2, Unary<Exp2>},   {kExpm1, Unary<Expm1>}, {kHypot, Binary<Hypot>},
    {kLog, Unary<Log>},     {kLog10, Unary<Log10>}, {kLog1p, Unary<Log1p>},
    {kLog2, Unary<Log2>},   {kPow, Binary<Pow>},    {kSin, Unary<Sin>},
    {kSinh, Unary<Sinh>},   {kTan, Unary<Tan>},     {kTanh, Unary<Tanh>},
};

}  // namespace

MathFormula FormulaFor(ScalarOp op) {
  const auto* found = std::ranges::find(
      kFormulas, op, &std::pair<ScalarOp, MathFormula>::first);
  return found != std::end(kFormulas) ? found->second : nullptr;
}

}  // namespace polyloom
