#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_QUANTIZATION_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_QUANTIZATION_H_

// What the quantized operators share. `input` names an input for messages.

#include <cstdint>
#include <optional>
#include <string_view>

#include "frontends/onnx/lowering/arguments.h"

namespace polyloom::onnx {

// The vector `numbers`, shaped to broadcast along `axis` of `codes`.
Tensor OverAxis(const Arguments& a, std::string_view input,
                const Tensor& numbers, const Tensor& codes, int axis);

// The shape with one element for each `block` along `axis`. The last block may
// be short.
Shape BlocksOf(Shape shape, int axis, int64_t block);
// Repeats `numbers`, one for each block, to fill `shape`.
Tensor OverBlocks(std::string_view input, const Tensor& numbers,
                  const Shape& shape, int axis, int64_t block);

// Fails unless these two inputs have one type.
absl::Status CheckZeroPointType(const Arguments& a, std::string_view zero,
                                std::string_view codes);

// The names of the inputs that make up a quantized tensor.
struct QuantizedInput {
  std::string_view codes;
  std::string_view scale;
  std::string_view zero;  // It may be left out.
};

// A scale or a zero point of `codes`: one number, or else one for each position
// along `axis`, if that is given.
Tensor ScaleOrZero(const Arguments& a, std::string_view input,
                   const Tensor& codes, std::optional<int64_t> axis);
// The float32 numbers that `input` stands for.
Tensor RealNumbers(const Arguments& a, const QuantizedInput& input,
                   std::optional<int64_t> axis = std::nullopt);

struct QuantizedTensor {
  Tensor codes;
  Tensor scale;
  Tensor zero;
};

// To uint8, with a scale and a zero point that span `x` and zero.
QuantizedTensor QuantizeToFit(const Tensor& x);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_QUANTIZATION_H_
