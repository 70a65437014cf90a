// Elementwise comparisons, logic and choices.

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using enum ScalarOp;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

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
  return Elementwise(kOp, {Convert(a.self(), DType::kBool),
                           Convert(a.tensor("other"), DType::kBool)});
}

// fmax and fmin.
template <ScalarOp kOp>
Tensor IgnoringNan(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Where(IsNan(x), y, Where(IsNan(y), x, Elementwise(kOp, {x, y})));
}

Tensor IsFinite(const Tensor& x) { return Abs(AsFloat(x)) < kInfinity; }

Tensor SignBit(const Arguments& a) {
  const Tensor x = AsFloat(a.self());
  return Elementwise(kCopysign, {ScalarLike(x, 1), x}) < 0;
}

Tensor IsClose(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  const DType dtype = FloatType(ResultType(a, {"self", "other"}));
  // PyTorch takes these steps one by one, so each is rounded.
  const Tensor error = ComputeAs(Abs(AsFloat(x) - AsFloat(y)), dtype);
  const Tensor allowed =
      ComputeAs(ComputeAs(Abs(AsFloat(y) * a.real("rtol")), dtype) +
                    ComputeAs(a.tensor("atol"), dtype),
                dtype);
  Tensor close = Equal(x, y) | (IsFinite(error) & (error <= allowed));
  return a.flag("equal_nan") ? close | (IsNan(x) & IsNan(y)) : close;
}

Tensor IsIn(const Arguments& a) {
  const std::vector<std::string> both = {
      a.has("element") ? "element" : "elements",
      a.has("test_element") ? "test_element" : "test_elements"};
  const Tensor found = CallOne(
      "is_in", {Promoted(a, both[0], both), Flat(Promoted(a, both[1], both))});
  return a.flag("invert") ? ~found : found;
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
  const std::vector<std::string> all = {"self", "min", "max"};
  Tensor x = Promoted(a, "self", all);
  if (a.has("min")) x = Maximum(x, Promoted(a, "min", all));
  if (a.has("max")) x = Minimum(x, Promoted(a, "max", all));
  return x;
}

double Largest(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1.ffcp15;
  if (dtype == DType::kBfloat16) return 0x1.fep127;
  return dtype == DType::kFloat32 ? std::numeric_limits<float>::max()
                                  : std::numeric_limits<double>::max();
}

Tensor NanToNumber(const Arguments& a) {
  Tensor x = a.self();
  if (!IsFloat(x.dtype())) return x;
  const auto given = [&](const std::string& name, double fallback) {
    return a.has(name) ? a.real(name) : fallback;
  };
  const double largest = Largest(ResultType(a, {"self"}));
  return Where(
      IsNan(x), given("nan", 0),
      Where(Equal(x, kInfinity), given("posinf", largest),
            Where(Equal(x, -kInfinity), given("neginf", -largest), x)));
}

Tensor Heaviside(const Arguments& a) {
  const Tensor x = a.self();
  return Where(Equal(x, 0), a.tensor("values"), Cast(x > 0, x.dtype()));
}

}  // namespace

std::vector<Lowering> ComparisonLowerings() {
  return {
      {"eq.Tensor eq.Scalar", kBinary, Binary<kEq>},
      {"ne.Tensor ne.Scalar not_equal.Tensor not_equal.Scalar", kBinary,
       Binary<kNe>},
      {"lt.Tensor lt.Scalar less.Tensor less.Scalar", kBinary, Binary<kLt>},
      {"le.Tensor le.Scalar less_equal.Tensor less_equal.Scalar", kBinary,
       Binary<kLe>},
      {"gt.Tensor gt.Scalar greater.Tensor greater.Scalar", kBinary,
       Swapped<kLt>},
      {"ge.Tensor ge.Scalar greater_equal.Tensor greater_equal.Scalar", kBinary,
       Swapped<kLe>},
      {"isclose",
       "Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, "
       "bool equal_nan=False",
       IsClose},
      {"isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor",
       "Tensor? elements=None, Scalar? element=None, "
       "Tensor? test_elements=None, Scalar? test_element=None, "
       "bool assume_unique=False, bool invert=False",
       IsIn},

      {"isnan", kUnary, +[](const Arguments& a) { return IsNan(a.self()); }},
      {"isinf", kUnary,
       +[](const Arguments& a) { return IsInfinite(a.self()); }},
      {"isposinf", kUnary,
       +[](const Arguments& a) { return Equal(AsFloat(a.self()), kInfinity); }},
      {"isneginf", kUnary,
       +[](const Arguments& a) {
         return Equal(AsFloat(a.self()), -kInfinity);
       }},
      {"isfinite", kUnary,
       +[](const Arguments& a) { return IsFinite(a.self()); }},
      {"signbit", kUnary, SignBit},

      {"logical_not", kUnary,
       +[](const Arguments& a) { return Equal(a.self(), 0); }},
      {"logical_and", kBinary, Logical<kAnd>},
      {"logical_or", kBinary, Logical<kOr>},
      {"logical_xor", kBinary, Logical<kXor>},

      {"maximum max.other", kBinary, Binary<kMax>},
      {"minimum min.other", kBinary, Binary<kMin>},
      {"fmax", kBinary, IgnoringNan<kMax>},
      {"fmin", kBinary, IgnoringNan<kMin>},
      {"clamp clamp.Tensor clip clip.Tensor clamp_min clamp_min.Tensor "
       "clamp_max clamp_max.Tensor",
       "Tensor self, Tensor? min=None, Tensor? max=None", Clamp},
      {"where.self where.ScalarSelf where.ScalarOther where.Scalar",
       "Tensor condition, Tensor self, Tensor other", Choose},
      {"masked_fill.Tensor masked_fill.Scalar",
       "Tensor self, Tensor mask, Tensor value", MaskedFill},
      {"nan_to_num",
       "Tensor self, float? nan=None, float? posinf=None, float? neginf=None",
       NanToNumber},
      {"heaviside", "Tensor self, Tensor values", Heaviside},
  };
}

}  // namespace polyloom::torch
