#ifndef POLYLOOM_SDFG_OPS_QUANTIZATION_H_
#define POLYLOOM_SDFG_OPS_QUANTIZATION_H_

// A code stands for the real number (code - zero) * scale. The passes find
// products of such formulas, and multiply the codes.

#include <optional>

#include "sdfg/builder/tensor.h"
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

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_QUANTIZATION_H_
