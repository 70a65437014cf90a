#include "passes/transforms/expand_math.h"

#include <cstdint>
#include <limits>
#include <numbers>

#include "absl/types/span.h"
#include "passes/transforms/extract_nests.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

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
  return Scalar::Apply(ScalarOp::kBitcast, {value}, dtype);
}

Scalar Less(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(ScalarOp::kLt, {a, b});
}

Scalar Clamp(const Scalar& x, double low, double high) {
  return Scalar::Apply(
      ScalarOp::kMin,
      {Scalar::Apply(ScalarOp::kMax, {x, Float(low)}), Float(high)});
}

// The highest power comes first.
Scalar Polynomial(const Scalar& x, absl::Span<const double> coefficients) {
  Scalar sum = Float(coefficients.front());
  for (const double next : coefficients.subspan(1)) sum = sum * x + Float(next);
  return sum;
}

Scalar PowerOfTwo(const Scalar& exponent) {
  return Bitcast(Scalar::Apply(ScalarOp::kShl, {exponent + Int(127), Int(23)}),
                 DType::kFloat32);
}

// e^x is 2^n * e^r, where n is the integer nearest to x / ln 2.
Scalar Exp(const Scalar& argument) {
  // Beyond these the result is zero or infinite already.
  const Scalar x = Clamp(argument, -104, 89);

  // Adding this rounds to an integer, and leaves it in the low bits.
  const Scalar rounder = Float(0x1.8p23);
  const Scalar shifted = x * Float(std::numbers::log2e) + rounder;
  const Scalar n = shifted - rounder;

  const Scalar r = x - n * Float(kLn2Head) - n * Float(kLn2Tail);

  // A minimax fit for |r| <= (ln 2) / 2, with a relative error of 3.1e-9.
  const Scalar series = Polynomial(r, {0.001381432, 0.008368851, 0.0416684,
                                       0.1666652, 0.49999994, 1.0, 1.0});

  // In two factors, each of which is normal even where 2^n is not.
  const Scalar exponent =
      Bitcast(shifted, DType::kInt32) - Bitcast(rounder, DType::kInt32);
  const Scalar half = Scalar::Apply(ScalarOp::kShr, {exponent, Int(1)});
  return series * PowerOfTwo(half) * PowerOfTwo(exponent - half);
}

// ln x is n ln 2 + ln(1 + f), where 1 + f is within a factor of sqrt 2 of 1.
Scalar Log(const Scalar& x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Scalar is_subnormal = Less(x, Float(0x1p-126));
  const Scalar bits =
      Bitcast(Select(is_subnormal, x * Float(0x1p24), x), DType::kInt32);
  const Scalar exponent = Scalar::Apply(
      ScalarOp::kShr,
      {bits - Bitcast(Float(std::numbers::sqrt2 / 2), DType::kInt32), Int(23)});
  const Scalar f =
      Bitcast(bits - Scalar::Apply(ScalarOp::kShl, {exponent, Int(23)}),
              DType::kFloat32) -
      Float(1);
  const Scalar n = Cast(exponent, DType::kFloat32) -
                   Select(is_subnormal, Float(24), Float(0));

  // The series of 2 atanh s, with its first term 2s written as f - sf.
  const Scalar s = f / (f + Float(2));
  const Scalar square = s * s;
  const Scalar rest =
      square * Polynomial(square, {2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3});
  const Scalar result =
      n * Float(kLn2Head) + (f + (s * (rest - f) + n * Float(kLn2Tail)));

  const Scalar is_zero = Scalar::Apply(ScalarOp::kEq, {x, Float(0)});
  return Select(Less(Float(0), x), Select(Less(x, Float(kInfinity)), result, x),
                Select(is_zero, Float(-kInfinity),
                       Float(std::numeric_limits<double>::quiet_NaN())));
}

// ln(1 + d) / d changes so slowly that the rounding of 1 + x does not show in
// it.
Scalar Log1p(const Scalar& x) {
  const Scalar sum = x + Float(1);
  const Scalar rounded = sum - Float(1);
  const auto equals = [&](double value) {
    return Scalar::Apply(ScalarOp::kEq, {rounded, Float(value)});
  };
  return Select(
      Scalar::Apply(
          ScalarOp::kOr,
          {equals(0), equals(std::numeric_limits<double>::infinity())}),
      x, Log(sum) * (x / rounded));
}

// erf |x| is u / (u + 1), where u + 1 is (1 + |x| p(|x|) / 8)^8. Near 1 only
// that division's rounding shows, so GELU's 1 + erf x keeps what digits it can.
Scalar Erf(const Scalar& x) {
  // Beyond this the result rounds to 1.
  const Scalar size = Scalar::Apply(
      ScalarOp::kMin, {Scalar::Apply(ScalarOp::kAbs, {x}), Float(4)});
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

  const Scalar sign = Scalar::Apply(
      ScalarOp::kAnd,
      {Bitcast(x, DType::kInt32), Int(std::numeric_limits<int32_t>::min())});
  return Bitcast(
      Scalar::Apply(ScalarOp::kOr,
                    {Bitcast(u / (u + Float(1)), DType::kInt32), sign}),
      DType::kFloat32);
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

Scalar Expanded(const Scalar& node) {
  if (!HasExpansion(node)) return node;
  const Scalar& x = node.operands()[0];
  if (node.op() == ScalarOp::kExp) return Exp(x);
  if (node.op() == ScalarOp::kLog) return Log(x);
  if (node.op() == ScalarOp::kLog1p) return Log1p(x);
  return node.op() == ScalarOp::kErf ? Erf(x) : Tanh(x);
}

}  // namespace

bool HasExpansion(const Scalar& node) {
  using enum ScalarOp;
  const ScalarOp op = node.op();
  return node.dtype() == DType::kFloat32 &&
         (op == kExp || op == kLog || op == kLog1p || op == kErf ||
          op == kTanh);
}

void RemarkOnCalls(const Scalar& value, const SourceLocation& location,
                   bool is_expanded, const Remarks& remarks) {
  using enum ScalarOp;
  if (!remarks.wants_all()) return;
  for (const Scalar& node : PostOrder(value)) {
    const ScalarOp op = node.op();
    if (is_expanded && HasExpansion(node)) continue;
    if ((op >= kExp && op <= kCbrt) || op == kAtan2 || op == kHypot ||
        op == kPow) {
      remarks.Done(Topic::kNote, location, Name(op),
                   " is called for each element");
    }
  }
}

void ExpandMath(Sdfg& sdfg) {
  for (Node& root : sdfg.body) {
    if (IsPlainControlFlow(root)) continue;
    EditEachNode(root, [](Node& node) {
      Tasklet* tasklet = node.As<Tasklet>();
      if (tasklet == nullptr) return;
      tasklet->value = Rewrite(tasklet->value, Expanded);
    });
  }
}

}  // namespace polyloom
