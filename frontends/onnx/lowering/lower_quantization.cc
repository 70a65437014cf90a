// Linear quantization. Products of integers accumulate in int32.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using ops::Quantized;

constexpr DType kReal = DType::kFloat32;

// A number for the whole of `x`, or one for each position or block along an
// axis, shaped to broadcast against `x`.
Tensor Spread(Arguments& a, const Tensor& numbers) {
  const Tensor x = a.x();
  const int64_t named = a.Int("axis", 1);
  const int64_t block = a.Int("block_size", 0);
  RETURN_IF_ERROR(numbers.status());
  if (Product(numbers.shape()) == 1) return Reshape(numbers, {});
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  if (block == 0 && numbers.rank() == 1) {
    return ops::AlongAxis(a.Conform(numbers, 0, x.shape()[axis]), axis,
                          x.rank());
  }
  Shape blocks = x.shape();
  blocks[axis] = CeilDiv(blocks[axis], std::max<int64_t>(block, 1));
  if (block < 1 || numbers.shape() != blocks) {
    return Invalid("a ", ops::Describe(numbers), " does not suit a ",
                   ops::Describe(x), " in blocks of ", block);
  }
  return a.builder().Compute(x.shape(), [&](Indices indices) {
    indices[axis] = FloorDiv(indices[axis], block);
    return numbers(indices);
  });
}

absl::StatusOr<DType> TypeOr(Arguments& a, std::string_view name,
                             DType absent) {
  const int64_t number = a.Int(name, 0);
  return number == 0 ? absent : ElementType(number);
}

Tensor Quantize(Arguments& a) {
  a.Ignore("saturate");  // It is about floats of 8 bits.
  const Tensor scale = Spread(a, a["y_scale"]);
  ASSIGN_OR_RETURN(const DType dtype, TypeOr(a, "output_dtype", DType::kUint8));
  ASSIGN_OR_RETURN(
      const DType precision,
      TypeOr(a, "precision", IsFloat(scale.dtype()) ? scale.dtype() : kReal));
  const Tensor zero =
      a.Optional("y_zero_point")
          .value_or(a.builder().Fill({}, Literal::Int(dtype, 0)));
  return Quantized(Cast(a.x(), precision) / Cast(scale, precision),
                   Spread(a, zero));
}

Tensor Dequantize(Arguments& a) {
  const Tensor scale = Spread(a, a["x_scale"]);
  ASSIGN_OR_RETURN(const DType dtype, TypeOr(a, "output_dtype", scale.dtype()));
  std::optional<Tensor> zero = a.Optional("x_zero_point");
  if (zero) zero = Spread(a, *zero);
  return Cast(ops::Dequantized(a.x(), scale, zero), dtype);
}

Results QuantizeToFit(Arguments& a) {
  const Tensor x = a.x();
  const Attributes all = {{"axes", AxesFrom(x, 0)}};
  const Tensor least = Minimum(CallOne("min", {x}, all), ScalarLike(x, 0));
  const Tensor range = Relu(CallOne("max", {x}, all)) - least;
  const Tensor scale =
      a.builder().Materialize(Where(Equal(range, 0), 1, range / 255.0));
  const Tensor zero = a.builder().Materialize(Quantized(
      -least / scale, a.builder().Fill({}, Literal::Int(DType::kUint8, 0))));
  return std::vector{Quantized(x / scale, zero), scale, zero};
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
      {"DequantizeLinear", 10, "x x_scale x_zero_point?", Dequantize},
      {"DynamicQuantizeLinear", 11, "x", QuantizeToFit},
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
