#ifndef POLYLOOM_SDFG_OPS_DEFINITIONS_H_
#define POLYLOOM_SDFG_OPS_DEFINITIONS_H_

// The operators, as "name"(inputs; attributes). What has a "?" or a default may
// be left out. All inputs of an operator have one type, unless noted.

#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::ops {

// "matmul"(a, b): NumPy's, with broadcast batches and vectors.
Tensor Matmul(const Operands& inputs, const Attributes& attributes);

// A window that slides over 1 to 3 spatial axes is described by ints "stride"
// and "dilation" (one per axis, default 1) and "padding" (one per axis before,
// then one per axis after, default 0).

// "convolution"(x [n, c, spatial...], weight [k, c/groups, window...],
//               bias [k]?; stride, padding, dilation, int groups = 1)
Tensor Convolution(const Operands& inputs, const Attributes& attributes);

// "max_pool"(x [..., spatial...]; ints window, stride, padding, dilation,
//            int ceil_mode = 0)
// In ceil mode a last window may overhang, if it starts before the end of `x`.
Tensor MaxPool(const Operands& inputs, const Attributes& attributes);

// "avg_pool"(the same; int count_include_pad = 0, int divisor?)
Tensor AvgPool(const Operands& inputs, const Attributes& attributes);

// "adaptive_avg_pool"(x [..., spatial...]; ints output_size)
// Output i of m averages from floor(i*size/m) up to ceil((i + 1)*size/m).
Tensor AdaptiveAvgPool(const Operands& inputs, const Attributes& attributes);

// "batch_norm"(x, mean [c], variance [c], weight [c]?, bias [c]?;
//              float epsilon, int axis)
Tensor BatchNorm(const Operands& inputs, const Attributes& attributes);

// "layer_norm"(x, weight?, bias?; float epsilon, int axis) -> y, mean, rstd
// Normalizes over `axis` and all later ones, which is the shape of the weight
// and the bias. The statistics keep those axes, with size 1.
Results LayerNorm(const Operands& inputs, const Attributes& attributes);

// "softmax"(x; int axis), "log_softmax"(x; int axis)
Tensor Softmax(const Operands& inputs, const Attributes& attributes);
Tensor LogSoftmax(const Operands& inputs, const Attributes& attributes);

// "sum", "mean", "prod", "max", "min"(x; ints axes, int keep_axes = 0)
// No axes reduce nothing.
Tensor ReduceSum(const Operands& inputs, const Attributes& attributes);
Tensor ReduceMean(const Operands& inputs, const Attributes& attributes);
Tensor ReduceProd(const Operands& inputs, const Attributes& attributes);
Tensor ReduceMax(const Operands& inputs, const Attributes& attributes);
Tensor ReduceMin(const Operands& inputs, const Attributes& attributes);

// "var"(the same; float correction = 0) divides by the count less `correction`.
Tensor Variance(const Operands& inputs, const Attributes& attributes);

// "elementwise"(operands...; string op) broadcasts, and applies the ScalarOp of
// that name, whose rules for types hold.
Tensor Pointwise(const Operands& inputs, const Attributes& attributes);

// "cast"(x; string dtype)
Tensor Convert(const Operands& inputs, const Attributes& attributes);

// As in sdfg/builder/views.h:
// "slice"(x; int axis, size begin?, size end?, int step = 1),
// "permute"(x; ints order), "reshape"(x; sizes shape), "expand"(x; sizes shape)
Tensor SliceView(const Operands& inputs, const Attributes& attributes);
Tensor PermuteView(const Operands& inputs, const Attributes& attributes);
Tensor ReshapeView(const Operands& inputs, const Attributes& attributes);
Tensor ExpandView(const Operands& inputs, const Attributes& attributes);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_DEFINITIONS_H_
