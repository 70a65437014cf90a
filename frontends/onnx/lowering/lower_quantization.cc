// Linear quantization. Products of integers accumulate in int32.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/narrow_types.h"
#include "frontends/onnx/lowering/quantization.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using ops::Quantized;

constexpr DType kReal = DType::kFloat32;

// The scales or zero points of `x`: one for the whole of it, or one for each
// position or block along an axis. The result broadcasts against `x`.
Tensor Spread(Arguments& a, std::string_view input, const Tensor& x) {
  const Tensor numbers = Decoded(a, input);
  const int64_t named = a.Int("axis", 1);
  const int64_t block = a.Int("block_size", 0);
  RETURN_IF_ERROR(x.status());
  RETURN_IF_ERROR(numbers.status());
  if (Product(numbers.shape()) == 1) return Reshape(numbers, {});
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  if (block != 0) return OverBlocks(input, numbers, x.shape(), axis, block);
  if (numbers.rank() != 1) {
    return Invalid("its input '", input, "' is a ", ops::Describe(numbers),
                   ", which needs a block size");
  }
  return OverAxis(a, input, numbers, x, axis);
}

absl::StatusOr<DType> TypeOr(Arguments& a, std::string_view name,
                             DType absent) {
  const int64_t number = a.Int(name, 0);
  return number == 0 ? absent : ElementType(number);
}

Tensor QuantizeToNarrow(Arguments& a, const Tensor& steps, NarrowType type) {
  const bool has_zero = a.Given("y_zero_point");
  if (!HasFourBits(type)) {
    const Tensor wide = Cast(steps, kReal);
    return EncodedResult(
        a, has_zero ? wide + Spread(a, "y_zero_point", steps) : wide, type);
  }
  const Tensor zero = has_zero
                          ? Spread(a, "y_zero_point", steps)
                          : a.builder().Fill({}, Literal::Int(DType::kInt8, 0));
  const Interval codes =
      type == NarrowType::kInt4 ? Interval{-8, 7} : Interval{0, 15};
  return EncodedResult(a, Quantized(steps, zero, codes), type);
}

Tensor Quantize(Arguments& a) {
  const Tensor scale = Spread(a, "y_scale", a.x());
  ASSIGN_OR_RETURN(
      const DType precision,
      TypeOr(a, "precision", IsFloat(scale.dtype()) ? scale.dtype() : kReal));
  const Tensor steps = Cast(a.x(), precision) / Cast(scale, precision);
  const bool has_zero = a.Given("y_zero_point");
  const auto named = NarrowTypeNumbered(a.Int("output_dtype", 0));
  if (const auto narrow = has_zero ? NarrowTypeOf(a, "y_zero_point") : named) {
    return QuantizeToNarrow(a, steps, *narrow);
  }
  a.Ignore("saturate");  // It is about floats of 8 bits.
  ASSIGN_OR_RETURN(const DType dtype, TypeOr(a, "output_dtype", DType::kUint8));
  return Quantized(steps, has_zero
                              ? Spread(a, "y_zero_point", steps)
                              : a.builder().Fill({}, Literal::Int(dtype, 0)));
}

Tensor Dequantize(Arguments& a) {
  const Tensor codes = Decoded(a, "x");
  const Tensor scale = Spread(a, "x_scale", codes);
  ASSIGN_OR_RETURN(const DType dtype, TypeOr(a, "output_dtype", scale.dtype()));
  std::optional<Tensor> zero;
  if (a.Given("x_zero_point")) {
    RETURN_IF_ERROR(CheckZeroPointType(a, "x_zero_point", "x"));
    zero = Spread(a, "x_zero_point", codes);
  }
  return Cast(ops::Dequantized(codes, scale, zero), dtype);
}

Results QuantizeDynamically(Arguments& a) {
  const auto [codes, scale, zero] = QuantizeToFit(a.x());
  return std::vector{codes, scale, zero};
}

// A vector has a number for each position along `axis` of `like`.
Tensor Along(const Tensor& numbers, const Tensor& like, int64_t axis) {
  RETURN_IF_ERROR(numbers.status());
  if (Product(numbers.shape()) == 1) return Reshape(numbers, {});
  if (numbers.rank() != 1) return numbers;
  ASSIGN_OR_RETURN(const int resolved, ResolveAxis(axis, like.rank()));
  return ops::AlongAxis(numbers, resolved, like.rank());
}

Tensor Centered(const Arguments& a, std::string_view input,
                std::string_view zero, int64_t axis) {
  Tensor x = Cast(a[input], DType::kInt32);
  if (!a.Given(zero)) return x;
  return x - Cast(Along(a[zero], x, axis), DType::kInt32);
}

Tensor IntegerProduct(Arguments& a) {
  return Matmul(a, Centered(a, "A", "a_zero_point", -2),
                Centered(a, "B", "b_zero_point", -1));
}

Tensor IntegerConvolution(Arguments& a, const std::optional<Tensor>& bias) {
  return Convolve(a, Centered(a, "x", "x_zero_point", 1),
                  Centered(a, "w", "w_zero_point", 0), bias);
}

Tensor Requantized(const Arguments& a, const Tensor& sums,
                   const Tensor& left_scale, const Tensor& right_scale) {
  const Tensor scale = Cast(left_scale, kReal) * Cast(right_scale, kReal) /
                       Cast(Reshape(a["y_scale"], {}), kReal);
  return Quantized(Cast(sums, kReal) * scale, Reshape(a["y_zero_point"], {}));
}

Tensor QuantizedProduct(Arguments& a) {
  const Tensor sums = Matmul(a, Centered(a, "a", "a_zero_point", -2),
                             Centered(a, "b", "b_zero_point", -1));
  return Requantized(a, sums, Along(a["a_scale"], sums, -2),
                     Along(a["b_scale"], sums, -1));
}

Tensor QuantizedConvolution(Arguments& a) {
  const Tensor sums = IntegerConvolution(a, a.Optional("B"));
  return Requantized(a, sums, Reshape(a["x_scale"], {}),
                     Along(a["w_scale"], sums, 1));
}

}  // namespace

std::vector<Lowering> QuantizationLowerings() {
  return {
      {"QuantizeLinear", 10, "x y_scale y_zero_point?", Quantize},
      {.op = "DequantizeLinear",
       .since = 10,
       .inputs = "x x_scale x_zero_point?",
       .lower = Dequantize,
       .keeps_formula = true},
      {"DynamicQuantizeLinear", 11, "x", QuantizeDynamically},
      {"com.microsoft.QuantizeLinear", kAnyOpset, "x y_scale y_zero_point?",
       Quantize},
      {.op = "com.microsoft.DequantizeLinear",
       .since = kAnyOpset,
       .inputs = "x x_scale x_zero_point?",
       .lower = Dequantize,
       .keeps_formula = true},
      {"MatMulInteger", 10, "A B a_zero_point? b_zero_point?", IntegerProduct},
      {"ConvInteger", 10, "x w x_zero_point? w_zero_point?",
       +[](Arguments& a) { return IntegerConvolution(a, std::nullopt); }},
      {"QLinearMatMul", 10,
       "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point",
       QuantizedProduct},
      {"QLinearConv", 10,
       "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?",
       QuantizedConvolution},
  };
}

}  // namespace polyloom::onnx
