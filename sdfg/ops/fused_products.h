#ifndef POLYLOOM_SDFG_OPS_FUSED_PRODUCTS_H_
#define POLYLOOM_SDFG_OPS_FUSED_PRODUCTS_H_

// Layers with the epilogues that vendors' libraries have:
//   activation(layer(x, weight, bias) + residual)
// The residual has the type and the shape of the result. The activation is
// "none", "relu" or "gelu_tanh". Halves are rounded once, at the end.

#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::ops {

// "fused_linear"(x, weight, bias?, residual?; string activation = "none")
Tensor FusedLinear(const Operands& inputs, const Attributes& attributes);

// "fused_convolution"(x, weight, bias?, residual?; the same, and the attributes
//                     of "convolution")
Tensor FusedConvolution(const Operands& inputs, const Attributes& attributes);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_FUSED_PRODUCTS_H_
