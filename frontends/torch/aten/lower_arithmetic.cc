// Elementwise arithmetic.

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/division.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using enum ScalarOp;

template <ScalarOp kOp>
Tensor Unary(const Arguments& a) {
  return Elementwise(kOp, {a.self()});
}

template <ScalarOp kOp>
Tensor Rounding(const Arguments& a) {
  return IsFloat(a.self().dtype()) ? Unary<kOp>(a) : a.self();
}

Tensor RoundToDecimals(const Arguments& a) {
  const Tensor x = a.self();
  const double scale = std::pow(10, std::abs(a.real("decimals")));
  return a.integer("decimals") < 0 ? Elementwise(kRound, {x / scale}) * scale
                                   : Elementwise(kRound, {x * scale}) / scale;
}

Tensor TimesAlpha(const Arguments& a, const Tensor& x) {
  if (a.real("alpha") == 1) return x;
  return Times(x,
               ComputeAs(a.tensor("alpha"), ResultType(a, {"self", "other"})));
}

Tensor Add(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Plus(x, TimesAlpha(a, y));
}

Tensor Subtract(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return x - TimesAlpha(a, y);
}

Tensor SubtractFromOther(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return y - TimesAlpha(a, x);
}

// Products and quotients do not round a single `other` to a half.
std::pair<Tensor, Tensor> Factors(const Arguments& a, DType dtype) {
  const Tensor other = a.tensor("other");
  return {ComputeAs(a.self(), dtype),
          ComputeAs(other, other.rank() == 0 ? Widened(dtype) : dtype)};
}

Tensor Multiply(const Arguments& a) {
  const auto [x, y] = Factors(a, ResultType(a, {"self", "other"}));
  return Times(x, y);
}

Tensor TruncatedRemainder(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  RETURN_IF_ERROR(ops::CheckDivisor(x, y));
  return Elementwise(kRem, {x, y});
}

Tensor Remainder(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  RETURN_IF_ERROR(ops::CheckDivisor(x, y));
  return ops::FlooredRemainder(x, y);
}

Tensor WholeQuotient(const Arguments& a, const std::string& mode) {
  const DType dtype = ResultType(a, {"self", "other"});
  const auto [x, y] = Factors(a, dtype);
  RETURN_IF_ERROR(ops::CheckDivisor(x, y));
  if (mode == "floor") return FloorDivide(x, y);
  if (mode != "trunc")
    return Invalid("the rounding mode ", mode, " is unknown");
  if (!IsFloat(dtype)) return x / y;
  // A quotient of two tensors of halves is rounded before it is truncated.
  return Elementwise(kTrunc, {y.rank() == 0 ? x / y : ComputeAs(x / y, dtype)});
}

Tensor Divide(const Arguments& a) {
  if (a.has("rounding_mode")) return WholeQuotient(a, a.text("rounding_mode"));
  const auto [x, y] = Factors(a, FloatType(ResultType(a, {"self", "other"})));
  return x / y;
}

// Has the special cases of PyTorch, which differ from pow() at -0 and -inf.
Tensor PowerAs(const Arguments& a, DType dtype) {
  const Tensor x = ComputeAs(a.self(), dtype);
  const Tensor y = ComputeAs(a.tensor("exponent"), dtype);
  const double exponent = a.real("exponent");
  if (!IsFloat(dtype)) {
    if (std::isnan(exponent)) return ops::IntegerPower(x, y);
    if (exponent < 0) return Invalid("an integer has no negative power");
    return ops::WholePower(x, a.tensor("exponent").element().literal().AsInt());
  }
  if (exponent == 0.5) return Sqrt(x);
  if (exponent == -0.5) return Rsqrt(x);
  if (exponent == std::round(exponent) && exponent >= -2 && exponent <= 3) {
    const Tensor power = ops::WholePower(x, std::lround(std::abs(exponent)));
    return exponent < 0 ? 1.0 / power : power;
  }
  return Elementwise(kPow, {x, y});
}

Tensor Square(const Arguments& a) {
  const Tensor x = a.self();
  return x.dtype() == DType::kBool ? Cast(x, DType::kInt64) : x * x;
}

Tensor Sign(const Arguments& a) {
  const Tensor x = a.self();
  if (x.dtype() == DType::kBool) return x;
  return Cast(x > 0, x.dtype()) - Cast(x < 0, x.dtype());
}

// self + value*tensor1*tensor2, or the same with a quotient.
template <ScalarOp kOp>
Tensor AddCombination(const Arguments& a) {
  const std::vector<std::string> all = {"self", "tensor1", "tensor2"};
  return Promoted(a, "self", all) +
         Elementwise(kOp, {Scaled(Promoted(a, "tensor1", all), a, "value"),
                           Promoted(a, "tensor2", all)});
}

// Starts from the nearer end, so that both ends are met exactly.
Tensor Lerp(const Arguments& a) {
  const Tensor start = Promoted(a, "self", {"self", "end"});
  const Tensor end = Promoted(a, "end", {"self", "end"});
  const Tensor weight = Convert(a.tensor("weight"), start.dtype());
  return Where(Abs(weight) < 0.5, start + weight * (end - start),
               end + (weight - 1.0) * (end - start));
}

template <ScalarOp kOp>
Tensor Bitwise(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Elementwise(kOp, {x, y});
}

// A count that is negative, or the width or more, shifts out every bit.
template <ScalarOp kOp>
Tensor Shift(const Arguments& a) {
  const auto [x, count] = Promoted(a);
  const double last = static_cast<double>(8 * ByteSize(x.dtype())) - 1;
  const Tensor emptied = kOp == kShr && IsSigned(x.dtype())
                             ? Elementwise(kShr, {x, ScalarLike(x, last)})
                             : ScalarLike(x, 0);
  return Where((count < 0) | (count > last), emptied,
               Elementwise(kOp, {x, count}));
}

}  // namespace

std::vector<Lowering> ArithmeticLowerings() {
  constexpr std::string_view kScaled =
      "Tensor self, Tensor other, Scalar alpha=1";
  constexpr std::string_view kPower = "Tensor self, Tensor exponent";
  constexpr std::string_view kCombination =
      "Tensor self, Tensor tensor1, Tensor tensor2, Scalar value=1";
  return {
      {"add.Tensor add.Scalar", kScaled, Add},
      {"sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar", kScaled,
       Subtract},
      {"rsub.Tensor rsub.Scalar", kScaled, SubtractFromOther},
      {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", kBinary,
       Multiply},
      {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode divide.Tensor "
       "divide.Scalar divide.Tensor_mode divide.Scalar_mode true_divide.Tensor "
       "true_divide.Scalar",
       "Tensor self, Tensor other, str? rounding_mode=None", Divide},
      {"floor_divide floor_divide.Scalar floor_divide_.Tensor", kBinary,
       +[](const Arguments& a) { return WholeQuotient(a, "floor"); }},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", kBinary,
       Remainder},
      {"fmod.Tensor fmod.Scalar", kBinary, TruncatedRemainder},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar pow_.Tensor", kPower,
       +[](const Arguments& a) {
         return PowerAs(a, ResultType(a, {"self", "exponent"}));
       }},
      {"float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar",
       kPower, +[](const Arguments& a) { return PowerAs(a, DType::kFloat64); }},
      {"square", kUnary, Square},
      {"neg negative", kUnary, Unary<kNeg>},
      {"abs absolute", kUnary, Unary<kAbs>},
      {"sign sgn", kUnary, Sign},
      {"reciprocal", kUnary,
       +[](const Arguments& a) { return 1.0 / AsFloat(a.self()); }},
      {"addcmul", kCombination, AddCombination<kMul>},
      {"addcdiv", kCombination, AddCombination<kDiv>},
      {"lerp.Tensor lerp.Scalar", "Tensor self, Tensor end, Tensor weight",
       Lerp},

      {"floor", kUnary, Rounding<kFloor>},
      {"ceil", kUnary, Rounding<kCeil>},
      {"trunc fix", kUnary, Rounding<kTrunc>},
      {"round", kUnary, Rounding<kRound>},
      {"round.decimals", "Tensor self, int decimals", RoundToDecimals},
      {"frac", kUnary,
       +[](const Arguments& a) { return a.self() - Unary<kTrunc>(a); }},

      {"bitwise_not", kUnary, Unary<kNot>},
      {"bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor "
       "__and__.Tensor __and__.Scalar",
       kBinary, Bitwise<kAnd>},
      {"bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor "
       "__or__.Tensor __or__.Scalar",
       kBinary, Bitwise<kOr>},
      {"bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor "
       "__xor__.Tensor __xor__.Scalar",
       kBinary, Bitwise<kXor>},
      {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar "
       "bitwise_left_shift.Scalar_Tensor __lshift__.Tensor __lshift__.Scalar",
       kBinary, Shift<kShl>},
      {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
       "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar",
       kBinary, Shift<kShr>},
  };
}

}  // namespace polyloom::torch
