#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_LAYERS_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_LAYERS_H_

// What the lowerings of neural-network layers share.

#include <cstdint>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/builder/views.h"

namespace polyloom::torch {

using Ints = std::vector<int64_t>;

// The parts of LayerLowerings(), each in the file lower_*.cc of its name.
std::vector<Lowering> ActivationGradientLowerings();
std::vector<Lowering> AttentionLowerings();
std::vector<Lowering> ConvolutionLowerings();
std::vector<Lowering> DistanceLowerings();
std::vector<Lowering> EmbeddingLowerings();
std::vector<Lowering> LossLowerings();
std::vector<Lowering> MatmulLowerings();
std::vector<Lowering> NormalizationLowerings();
std::vector<Lowering> PoolLowerings();
std::vector<Lowering> RecurrenceLowerings();
std::vector<Lowering> ResamplingLowerings();

// The attribute "padding" of a window, from PyTorch's one amount an axis.
Ints OnBothSides(const Ints& padding);

// `values`, shaped to broadcast along axis 1 of `like`.
Tensor PerChannel(const Tensor& values, const Tensor& like);
// All axes of `x` other than 1.
Axes AllButChannels(const Tensor& x);

// The sum over `axes`, which it drops.
Tensor SumAway(const Tensor& x, const Axes& axes);
// The number `count` in the type of `like`, with rank 0.
Tensor CountLike(const Tensor& like, const SymInt& count);

// A loss for each element, reduced as the argument `reduction` says.
Tensor ReduceLoss(const Arguments& a, const Tensor& loss);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_LAYERS_H_
