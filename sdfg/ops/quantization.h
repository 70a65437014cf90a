#ifndef POLYLOOM_SDFG_OPS_QUANTIZATION_H_
#define POLYLOOM_SDFG_OPS_QUANTIZATION_H_

// A code stands for the real number (code - zero) * scale. The passes find
// products of such formulas, and multiply the codes.

#include <cstdint>
#include <optional>

#include "sdfg/builder/tensor.h"
#include "sdfg/builder/views.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom::ops {

// Rounds `steps` to even, shifts it by `zero`, and saturates to `codes`, or
// else to the type of `zero`. That is the result's, and has at most 16 bits.
// NaN gives the least code.
Tensor Quantized(const Tensor& steps, const Tensor& zero,
                 std::optional<Interval> codes = {});

// In float32. The operands broadcast.
Tensor Dequantized(const Tensor& code, const Tensor& scale,
                   const std::optional<Tensor>& zero = {});

// Codes with the scales and zeros that fit some values. Each is stored, and has
// the values' rank.
struct Codes {
  Tensor code;
  Tensor scale;
  std::optional<Tensor> zero;

  Tensor Dequantized() const { return ops::Dequantized(code, scale, zero); }
};

// In both, the values along `axes` share a scale. These codes are int8 from
// -127 to 127, with no zero.
Codes SymmetricCodes(const Tensor& x, const Axes& axes);
// These are uint8 within `range`, which starts at 0. The scales have the type
// `scales`.
Codes AsymmetricCodes(const Tensor& x, const Axes& axes, Interval range,
                      DType scales);

// Of terms that share a scale where a product has no single one.
inline constexpr int64_t kGroup = 32;
// `x` after a rounding to symmetric codes, in groups along its last axis, whose
// size is a multiple of kGroup.
Tensor RoundedInGroups(const Tensor& x);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_QUANTIZATION_H_
