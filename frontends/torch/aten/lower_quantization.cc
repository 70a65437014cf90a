// Products of 8-bit integers, and the operators that PT2E quantization writes.

#include <optional>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

constexpr DType kReal = DType::kFloat32;

Tensor IntegerProduct(const Arguments& a) {
  return CallOne("matmul", {Cast(a.self(), DType::kInt32),
                            Cast(a.tensor("mat2"), DType::kInt32)});
}

Tensor ProductWithCodes(const Arguments& a) {
  return CallOne("linear", {a.self(), Cast(a.tensor("mat2"), kReal)}) *
         a.tensor("scales");
}

// The scale and the zero point, shaped to broadcast against the input.
struct Parameters {
  Tensor scale;
  std::optional<Tensor> zero;
};

Parameters PerTensor(const Arguments& a) {
  return {Reshape(a.tensor("scale"), {}), Reshape(a.tensor("zero_point"), {})};
}

Parameters PerChannel(const Arguments& a) {
  const int rank = a.tensor("input").rank();
  const auto along = [&](const Tensor& values) -> Tensor {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.integer("axis"), rank));
    return ops::AlongAxis(values, axis, rank);
  };
  Parameters parameters = {along(a.tensor("scales"))};
  if (a.has("zero_points")) parameters.zero = along(a.tensor("zero_points"));
  return parameters;
}

// PyTorch multiplies by the reciprocal, which it takes in the scale's own type.
template <Parameters (*kParameters)(const Arguments&)>
Tensor Quantize(const Arguments& a) {
  const auto [scale, zero] = kParameters(a);
  const Tensor steps = a.tensor("input") * Cast(1 / scale, kReal);
  const DType dtype = a.dtype_or(DType::kInt8);
  const Interval codes = {a.integer("quant_min"), a.integer("quant_max")};
  // The faster formula takes a zero that is itself a code.
  if (ByteSize(dtype) == 1 && zero &&
      zero->element().op() == ScalarOp::kLiteral &&
      codes.Contains(zero->element().literal().AsInt())) {
    return ops::Quantized(steps, Cast(*zero, dtype), codes);
  }
  const auto least = static_cast<double>(codes.min);
  const auto most = static_cast<double>(codes.max);
  const Tensor shifted = Elementwise(ScalarOp::kRound, {steps}) +
                         Cast(zero.value_or(ScalarLike(steps, 0)), kReal);
  return Cast(Minimum(Maximum(shifted, ScalarLike(steps, least)),
                      ScalarLike(steps, most)),
              dtype);
}

template <Parameters (*kParameters)(const Arguments&)>
Tensor Dequantize(const Arguments& a) {
  const auto [scale, zero] = kParameters(a);
  return ops::Dequantized(a.tensor("input"), scale, zero);
}

}  // namespace

std::vector<Lowering> QuantizationLowerings() {
  return {
      {"_int_mm", "Tensor self, Tensor mat2", IntegerProduct},
      {"_weight_int8pack_mm", "Tensor self, Tensor mat2, Tensor scales",
       ProductWithCodes},
      {"torch.ops.quantized_decomposed.quantize_per_tensor",
       "Tensor input, Scalar scale, Scalar zero_point, int quant_min, "
       "int quant_max, ScalarType dtype",
       Quantize<PerTensor>},
      {"torch.ops.quantized_decomposed.quantize_per_tensor.tensor",
       "Tensor input, Tensor scale, Tensor zero_point, int quant_min, "
       "int quant_max, ScalarType dtype",
       Quantize<PerTensor>},
      {"torch.ops.quantized_decomposed.quantize_per_channel",
       "Tensor input, Tensor scales, Tensor zero_points, int axis, "
       "int quant_min, int quant_max, ScalarType dtype",
       Quantize<PerChannel>},
      {"torch.ops.quantized_decomposed.dequantize_per_tensor",
       "Tensor input, Scalar scale, Scalar zero_point, int quant_min, "
       "int quant_max, ScalarType dtype, ScalarType? out_dtype=None",
       Dequantize<PerTensor>},
      {"torch.ops.quantized_decomposed.dequantize_per_tensor.tensor",
       "Tensor input, Tensor scale, Tensor zero_point, int quant_min, "
       "int quant_max, ScalarType dtype, ScalarType? out_dtype=None",
       Dequantize<PerTensor>},
      {"torch.ops.quantized_decomposed.dequantize_per_channel",
       "Tensor input, Tensor scales, Tensor? zero_points, int axis, "
       "int quant_min, int quant_max, ScalarType dtype, "
       "ScalarType? out_dtype=None",
       Dequantize<PerChannel>},
  };
}

}  // namespace polyloom::torch
