// Arithmetic, comparisons and logic.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/division.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using enum ScalarOp;

template <ScalarOp kOp>
Tensor Plain(Arguments& a) {
  return Elementwise(kOp, a.Aligned(a.All()));
}

template <ScalarOp kOp>
Tensor Swapped(Arguments& a) {
  return Elementwise(kOp, a.Aligned({a["B"], a["A"]}));
}

template <ScalarOp kOp>
Tensor Chain(Arguments& a) {
  const std::vector<Tensor> operands = a.Aligned(a.All());
  Tensor result = operands.front();
  for (size_t i = 1; i < operands.size(); ++i) {
    result = Elementwise(kOp, {result, operands[i]});
  }
  return result;
}

Tensor Average(Arguments& a) {
  return Chain<kAdd>(a) / static_cast<double>(a.inputs().size());
}

Tensor Sign(Arguments& a) {
  const Tensor x = a.x();
  return Where(IsNan(x), x, Cast(x > 0, x.dtype()) - Cast(x < 0, x.dtype()));
}

Tensor IsInfinite(Arguments& a) {
  const Tensor x = a.x();
  // Nothing is equal to NaN.
  const double never = std::numeric_limits<double>::quiet_NaN();
  RETURN_IF_ERROR(ops::RequireFloat(x));
  return Equal(x, a.Flag("detect_positive", true) ? kInfinity : never) |
         Equal(x, a.Flag("detect_negative", true) ? -kInfinity : never);
}

// A divisor that is known when compiling mostly needs no check in the call.
absl::Status CheckDivisor(const Arguments& a, const Tensor& x,
                          const Tensor& y) {
  if (IsFloat(y.dtype())) return absl::OkStatus();
  const auto may_be_zero = [](const SymInt& divisor) {
    return divisor.Bounds().Contains(0);
  };
  if (a.value("B").IsKnown()) {
    const absl::StatusOr<Shape> divisors = a.KnownSizes("B");
    if (divisors.ok() && std::ranges::none_of(*divisors, may_be_zero)) {
      return absl::OkStatus();
    }
  }
  return ops::CheckDivisor(x, y);
}

Tensor Quotient(Arguments& a) {
  const std::vector<Tensor> both = a.Aligned(a.All());
  RETURN_IF_ERROR(CheckDivisor(a, both[0], both[1]));
  return both[0] / both[1];
}

Tensor Modulo(Arguments& a) {
  const std::vector<Tensor> both = a.Aligned(a.All());
  const Tensor& divisor = both[1];
  RETURN_IF_ERROR(CheckDivisor(a, both[0], divisor));
  if (a.Flag("fmod")) return Elementwise(kRem, both);
  const Tensor rest = ops::FlooredRemainder(both[0], divisor);
  return IsFloat(rest.dtype()) ? Elementwise(kCopysign, {rest, divisor}) : rest;
}

Tensor Reciprocal(Arguments& a) {
  RETURN_IF_ERROR(ops::RequireFloat(a.x()));
  return 1.0 / a.x();
}

Tensor Power(Arguments& a) {
  const std::vector<Tensor> both = a.Aligned(a.All());
  const Tensor& x = both[0];
  const Tensor& y = both[1];
  RETURN_IF_ERROR(y.status());
  if (y.element().op() == kLiteral) {
    const double exponent = y.element().literal().AsDouble();
    ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(x.shape(), y.shape()));
    const Tensor wide = Cast(Expand(x, shape), Widened(x.dtype()));
    if (exponent == 1 || exponent == 2 || exponent == 3) {
      return Cast(ops::WholePower(wide, std::llround(exponent)), x.dtype());
    }
    if (exponent == 0.5 && IsFloat(x.dtype())) {
      return Cast(Where(Equal(wide, -kInfinity), kInfinity, Abs(Sqrt(wide))),
                  x.dtype());
    }
  }
  if (!IsFloat(x.dtype()) && !IsFloat(y.dtype())) {
    return Cast(
        ops::IntegerPower(Cast(x, DType::kInt64), Cast(y, DType::kInt64)),
        x.dtype());
  }
  const DType dtype = Widened(x.dtype()) == Widened(y.dtype())
                          ? Widened(x.dtype())
                          : DType::kFloat64;
  return Cast(Elementwise(kPow, {Cast(x, dtype), Cast(y, dtype)}), x.dtype());
}

Tensor Shift(Arguments& a) {
  const std::vector<Tensor> both = a.Aligned(a.All());
  const std::string direction = a.Text("direction");
  if (direction != "LEFT" && direction != "RIGHT") {
    return Invalid(Quoted(direction), " is no direction");
  }
  const Tensor& x = both[0];
  const Tensor& count = both[1];
  const auto width = static_cast<double>(8 * ByteSize(x.dtype()));
  // Any other count leaves only what is shifted in.
  const Tensor fits = (count >= 0) & (count < width);
  if (direction == "LEFT") return Where(fits, Elementwise(kShl, both), 0);
  return Where(fits, Elementwise(kShr, both), -Cast(x < 0, x.dtype()));
}

// A constant condition that is the same everywhere makes it a view.
Tensor Selected(Arguments& a) {
  const std::vector<Tensor> operands = a.Aligned(a.All());
  Tensor result = Elementwise(kSelect, operands);
  const auto* condition = a.value("condition").As<Value::Constant>();
  if (!result.ok() || condition == nullptr) return result;
  const auto holds = condition->array.elements<bool>();
  if (std::ranges::count(holds, false) == 0) {
    return Expand(operands[1], result.shape());
  }
  return std::ranges::count(holds, true) == 0
             ? Expand(operands[2], result.shape())
             : result;
}

Tensor Clip(Arguments& a) {
  Tensor x = a.x();
  if (a.Given("min")) x = Maximum(x, Reshape(a["min"], {}));
  if (a.Given("max")) x = Minimum(x, Reshape(a["max"], {}));
  return x;
}

Tensor ClipToAttributes(Arguments& a) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const Tensor x = a.x();
  return Minimum(Maximum(x, ScalarLike(x, a.Real("min", -kLargest))),
                 ScalarLike(x, a.Real("max", kLargest)));
}

}  // namespace

std::vector<Lowering> ElementwiseLowerings() {
  return {
      {"Abs", 6, "X", Plain<kAbs>},
      {"Neg", 6, "X", Plain<kNeg>},
      {"Sign", 9, "input", Sign},
      {"Reciprocal", 6, "X", Reciprocal},
      {"Floor", 6, "X", Plain<kFloor>},
      {"Ceil", 6, "X", Plain<kCeil>},
      {"Round", 11, "X", Plain<kRound>},
      {"Sqrt", 6, "X", Plain<kSqrt>},
      {"Exp", 6, "input", Plain<kExp>},
      {"Expm1", 29, "input", Plain<kExpm1>},
      {"Log", 6, "input", Plain<kLog>},
      {"Log1p", 29, "input", Plain<kLog1p>},
      {"Erf", 9, "input", Plain<kErf>},
      {"Sin", 7, "input", Plain<kSin>},
      {"Cos", 7, "input", Plain<kCos>},
      {"Tan", 7, "input", Plain<kTan>},
      {"Asin", 7, "input", Plain<kAsin>},
      {"Acos", 7, "input", Plain<kAcos>},
      {"Atan", 7, "input", Plain<kAtan>},
      {"Sinh", 9, "input", Plain<kSinh>},
      {"Cosh", 9, "input", Plain<kCosh>},
      {"Tanh", 6, "input", Plain<kTanh>},
      {"Asinh", 9, "input", Plain<kAsinh>},
      {"Acosh", 9, "input", Plain<kAcosh>},
      {"Atanh", 9, "input", Plain<kAtanh>},

      {"Add", 7, "A B", Plain<kAdd>},
      {"Sub", 7, "A B", Plain<kSub>},
      {"Mul", 7, "A B", Plain<kMul>},
      {"Div", 7, "A B", Quotient},
      {"Mod", 10, "A B", Modulo},
      {"Pow", 7, "X Y", Power},
      {"Sum", 6, "data_0*", Chain<kAdd>},
      {"Min", 6, "data_0*", Chain<kMin>},
      {"Max", 6, "data_0*", Chain<kMax>},
      {"Mean", 6, "data_0*", Average},
      {"Clip", 6, "input", ClipToAttributes},
      {"Clip", 11, "input min? max?", Clip},

      {"Equal", 7, "A B", Plain<kEq>},
      {"Less", 7, "A B", Plain<kLt>},
      {"LessOrEqual", 12, "A B", Plain<kLe>},
      {"Greater", 7, "A B", Swapped<kLt>},
      {"GreaterOrEqual", 12, "A B", Swapped<kLe>},
      {"IsNaN", 9, "X", +[](Arguments& a) { return IsNan(a.x()); }},
      {"IsInf", 10, "X", IsInfinite},
      {"Where", 9, "condition X Y", Selected},

      {"Not", 1, "X", Plain<kNot>},
      {"And", 7, "A B", Plain<kAnd>},
      {"Or", 7, "A B", Plain<kOr>},
      {"Xor", 7, "A B", Plain<kXor>},
      {"BitwiseNot", 18, "X", Plain<kNot>},
      {"BitwiseAnd", 18, "A B", Plain<kAnd>},
      {"BitwiseOr", 18, "A B", Plain<kOr>},
      {"BitwiseXor", 18, "A B", Plain<kXor>},
      {"BitShift", 11, "X Y", Shift},
  };
}

}  // namespace polyloom::onnx
