#ifndef POLYLOOM_SDFG_OPS_FORMULAS_H_
#define POLYLOOM_SDFG_OPS_FORMULAS_H_

// Tensor algebra that several frontends need, and that takes no library node.

#include <cstdint>
#include <string_view>

#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::ops {

Tensor Sigmoid(const Tensor& x);
// The `approximation` is "none" or "tanh".
Tensor Gelu(const Tensor& x, std::string_view approximation);
// scale * (x above 0, and alpha * (exp(x * input_scale) - 1) elsewhere).
Tensor Elu(const Tensor& x, double alpha, double scale, double input_scale);
Tensor LeakyRelu(const Tensor& x, const Tensor& slope);

// By multiplying. Requires exponent >= 0.
Tensor WholePower(const Tensor& x, int64_t exponent);
// Of integers. Only 1 and -1 have negative powers other than 0.
Tensor IntegerPower(const Tensor& x, const Tensor& exponent);

// NumPy's tile.
Tensor Tile(const Tensor& x, Shape repeats);

enum class Side : uint8_t { kLower, kUpper };
// Matrices with zeros in place of all but `diagonal` and one `side` of it.
Tensor Triangle(const Tensor& x, Side side, const SymInt& diagonal);

// Pad(), with a `fill` of rank 0 that may be data.
Tensor PadWith(const Tensor& x, const Shape& before, const Shape& after,
               const Tensor& fill);

// Where `mask` is not zero, in row-major order: an int64 [count] for each axis.
// The count is a new symbol.
Results TruePositions(const Tensor& mask);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_FORMULAS_H_
