#include <algorithm>
#include <array>
#include <cstddef>
#include <numbers>
#include <optional>
#include <utility>

#include "passes/graph/pattern_site.h"
#include "passes/graph/recognize_rules.h"
#include "sdfg/builder/map_over.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr double kErfSlope = 1 / std::numbers::sqrt2;
constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kTanhCubic = 0.044715;

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

// No spelling nests its operations deeper.
constexpr int kMostDepth = 6;

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// All its constants are positive, so no terms cancel, as infinities would not.
std::optional<Cubic> AsCubic(const Site& site, const Scalar& value,
                             const Scalar& x, int depth = 0) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = site.AsFactor(value)) {
    return *number > 0 ? std::optional(Cubic{*number}) : std::nullopt;
  }
  const Scalar formula = site.Open(value);
  if (depth == kMostDepth || formula.operands().size() != 2) {
    return std::nullopt;
  }
  const auto a = AsCubic(site, formula.operands()[0], x, depth + 1);
  const auto b = AsCubic(site, formula.operands()[1], x, depth + 1);
  if (!a || !b) return std::nullopt;
  const Cubic& p = *a;
  const Cubic& q = *b;
  if (formula.op() == kAdd) {
    return Cubic{p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3]};
  }
  if (formula.op() == kMul) return Times(p, q);
  if (formula.op() == kDiv && q == Cubic{q[0]}) return Times(p, {1 / q[0]});
  const std::optional<Cubic> square = Times(p, p);
  if (formula.op() != kPow || !square) return std::nullopt;
  if (q == Cubic{2}) return square;
  return q == Cubic{3} ? Times(*square, p) : std::nullopt;
}

// height * (1 + function).
struct Step {
  double height;
  Scalar function;
};

std::optional<Step> AsStep(const Site& site, const Scalar& value) {
  const Scalar sum = site.Open(value);
  if (sum.op() != kAdd) return std::nullopt;
  for (const int side : {0, 1}) {
    const std::optional<double> height = site.AsFactor(sum.operands()[side]);
    if (!height) continue;
    const auto [coefficient, powers] =
        site.AsMonomial(sum.operands()[1 - side]);
    if (coefficient == *height && powers.size() == 1 &&
        powers[0].exponent == 1) {
      return Step{*height, powers[0].base};
    }
  }
  return std::nullopt;
}

// The erf or the tanh of GELU at `x`, in the form that PyTorch's own operator
// gets, if `function` is that.
std::optional<Scalar> PlainFunction(const Site& site, const Scalar& function,
                                    const Scalar& x) {
  if (function.op() != kErf && function.op() != kTanh) return std::nullopt;
  const std::optional<Cubic> actual = AsCubic(site, function.operands()[0], x);
  const bool is_erf = function.op() == kErf;
  const Cubic exact = is_erf ? Cubic{0, kErfSlope}
                             : Cubic{0, kTanhSlope, 0, kTanhSlope * kTanhCubic};
  if (!actual || !std::ranges::equal(*actual, exact, [&](double a, double b) {
        return IsRounded(a, b, x.dtype());
      })) {
    return std::nullopt;
  }
  const auto number = [&](double value) { return LiteralLike(x, value); };
  return Scalar::Apply(
      function.op(),
      {is_erf ? x * number(kErfSlope)
              : (x + x * x * x * number(kTanhCubic)) * number(kTanhSlope)});
}

}  // namespace

std::optional<Body> RecognizeGelu(Site& site) {
  if (!site.filled()) return std::nullopt;
  const auto& [output, value] = *site.filled();
  const auto [coefficient, powers] = site.AsMonomial(value);
  if (powers.size() != 2 || powers[0].exponent != 1 ||
      powers[1].exponent != 1) {
    return std::nullopt;
  }
  for (const int side : {0, 1}) {
    const Scalar& x = powers[side].base;
    const std::optional<Step> step = AsStep(site, powers[1 - side].base);
    if (!step || coefficient * step->height != 0.5) continue;
    const Scalar& stored = step->function;
    const auto function = PlainFunction(site, site.Open(stored), x);
    if (!function ||
        (stored.op() == kRead && !site.Dies(stored.memlet(), {x}))) {
      continue;
    }
    const Tasklet gelu = {output.memlet, x * LiteralLike(x, 0.5) *
                                             (*function + LiteralLike(x, 1))};
    const SourceLocation& location = site.node().location;
    return Body{{MapOver(site.sdfg(), output.shape, gelu, location), location}};
  }
  return std::nullopt;
}

}  // namespace polyloom
