#ifndef POLYLOOM_SDFG_OPS_DEFINITIONS_H_
#define POLYLOOM_SDFG_OPS_DEFINITIONS_H_

// The operators, as "name"(inputs; attributes). What has a "?" or a default may
// be left out. All inputs of an operator have one type, unless noted.

#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::ops {

// Products and convolutions of halves add in float32. Their attribute `tf32`
// lets a vendor's library round float32 operands.

// "matmul"(a, b; int wide = 0): NumPy's, with broadcast batches and vectors.
// With `wide`, the result of halves stays in float32.
Tensor Matmul(const Operands& inputs, const Attributes& attributes);

// "linear"(x [..., k], weight [n, k], bias [n]?)
Tensor Linear(const Operands& inputs, const Attributes& attributes);

// "einsum"(operands...; string equation): NumPy's, from left to right.
Tensor Einsum(const Operands& inputs, const Attributes& attributes);

// "attention"(query [..., m, d], key [..., n, d], value [..., n, e], mask?,
//             visible?; the attributes of attention.h) -> y, log_sum [..., m]
// softmax(query @ key.T * scale + mask) @ value. A mask of bools is 0 where it
// is true, and -inf elsewhere. If causal, query i sees the keys up to i. A
// query that sees no key gives zeros. Batches broadcast, and along the third
// axis from the end, each key or value may serve an equal run of queries.
// `log_sum` is the logarithm of the softmax's denominator.
Results Attention(const Operands& inputs, const Attributes& attributes);

// "attention_gradient"(gradient, y, log_sum, query, key, value, mask?; the
// same)
// -> the gradients of the query, the key and the value, which have four axes.
Results AttentionGradient(const Operands& inputs, const Attributes& attributes);

// "recurrence"(x [steps, n, k], weight [gates*h, k], state_weight [gates*h, h],
//              state [n, h], memory [n, h]?, bias?, state_bias?, projection?;
//              string cell, int reverse = 0) -> states, state, memory?
// One direction of a recurrent layer. The cell is "tanh", "relu", "gru" (reset,
// update, new) or "lstm" (input, forget, cell, output), which alone has a
// memory and may project its state to fewer features. "gru_reset_first" resets
// the state before it is multiplied by the weight, not after.
Results Recurrence(const Operands& inputs, const Attributes& attributes);

// A window that slides over 1 to 3 spatial axes is described by ints "stride"
// and "dilation" (one per axis, default 1) and "padding" (one per axis before,
// then one per axis after, default 0).

// "convolution"(x [n, c, spatial...], weight [k, c/groups, window...],
//               bias [k]?; stride, padding, dilation, int groups = 1)
Tensor Convolution(const Operands& inputs, const Attributes& attributes);

// "transposed_convolution"(x [n, c, spatial...], weight [c, k/groups,
// window...],
//                          bias [k]?; the same, sizes output_size)
// The adjoint of the convolution that takes [n, k, output_size...].
Tensor TransposedConvolution(const Operands& inputs,
                             const Attributes& attributes);

// "convolution_weight_gradient"(gradient, x; sizes window, stride, padding,
//                               dilation, int groups = 1)
Tensor ConvolutionWeightGradient(const Operands& inputs,
                                 const Attributes& attributes);

// "unfold"(x [..., spatial...]; ints window, stride, padding, dilation)
// -> [..., positions..., window...]
Tensor UnfoldPatches(const Operands& inputs, const Attributes& attributes);

// "fold"(patches [..., all positions, window...]; sizes output_size, stride,
//        padding, dilation) adds each element back where "unfold" takes it
//        from.
Tensor FoldPatches(const Operands& inputs, const Attributes& attributes);

// "max_pool"(x [..., spatial...]; ints window, stride, padding, dilation,
//            int ceil_mode = 0)
// In ceil mode a last window may overhang, if it starts before the end of `x`.
Tensor MaxPool(const Operands& inputs, const Attributes& attributes);

// "max_pool_with_indices"(the same) -> y, indices
// An index is row-major in the spatial axes: that of the window's last NaN, or
// else of its first maximum.
Results MaxPoolWithIndices(const Operands& inputs,
                           const Attributes& attributes);

// "avg_pool"(the same; int count_include_pad = 0, int divisor?)
Tensor AvgPool(const Operands& inputs, const Attributes& attributes);

// "adaptive_avg_pool"(x [..., spatial...]; ints output_size)
// Output i of m averages from floor(i*size/m) up to ceil((i + 1)*size/m).
Tensor AdaptiveAvgPool(const Operands& inputs, const Attributes& attributes);

// "adaptive_max_pool"(the same) -> y, indices
Results AdaptiveMaxPool(const Operands& inputs, const Attributes& attributes);

// "avg_pool_gradient", "adaptive_avg_pool_gradient"(gradient, x; the pool's)
// Only the type of `x` matters.
Tensor AvgPoolGradient(const Operands& inputs, const Attributes& attributes);
Tensor AdaptiveAvgPoolGradient(const Operands& inputs,
                               const Attributes& attributes);

// "pad"(x; sizes before, sizes after, string mode) adds that many elements
// around each axis, or crops. The mode is "reflect", "replicate" or "circular".
Tensor PadFromInside(const Operands& inputs, const Attributes& attributes);

// "resize"(x [..., spatial...]; sizes output_size, string mode, int centered,
//          floats scales?, int align_corners = 0, int antialias = 0)
// The mode is "nearest", "linear" or "cubic". Result i lies at i*step in the
// input, or if centered, its middle lies at (i + 1/2)*step. With aligned
// corners the step is (input - 1)/(output - 1), and else 1/scale, where a scale
// of 0 stands for output/input. "nearest" finds the position in float32.
Tensor Resize(const Operands& inputs, const Attributes& attributes);

// "grid_sample"(x [n, c, spatial...], grid [n, points..., spatial axes];
//               string mode, string padding, int align_corners = 0)
// A point has a coordinate from -1 to 1 for each axis, the last one first. The
// padding is "zeros", "border" or "reflection".
Tensor GridSample(const Operands& inputs, const Attributes& attributes);

// "batch_norm"(x, mean [c], variance [c], weight [c]?, bias [c]?;
//              float epsilon, int axis)
Tensor BatchNorm(const Operands& inputs, const Attributes& attributes);

// "batch_norm_training"(x, weight [c]?, bias [c]?; float epsilon, int axis)
// -> y, mean [c], rstd [c], variance [c]
Results BatchNormTraining(const Operands& inputs, const Attributes& attributes);

// "group_norm"(x [n, c, ...], weight [c]?, bias [c]?; float epsilon,
//              size groups) -> y, mean, rstd, variance, each [n, groups]
Results GroupNorm(const Operands& inputs, const Attributes& attributes);

// "layer_norm"(x, weight?, bias?; float epsilon, int axis) -> y, mean, rstd
// Normalizes over `axis` and all later ones, which is the shape of the weight
// and the bias. The statistics keep those axes, with size 1.
Results LayerNorm(const Operands& inputs, const Attributes& attributes);

// "rms_norm"(x, weight?; float epsilon, int axis) -> y, rstd
// The same without a mean.
Results RmsNorm(const Operands& inputs, const Attributes& attributes);

// "safe_softmax"(x; int axis) gives zeros for a row that holds only -inf.
Tensor SafeSoftmax(const Operands& inputs, const Attributes& attributes);

// "softmax"(x; int axis), "log_softmax"(x; int axis, int precise = 0)
// A precise one takes a second sum to keep the digits of a result near zero, as
// ONNX demands. PyTorch's rounds them away.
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
