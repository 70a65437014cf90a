// The layers of neural networks, and what their lowerings share.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {

Ints OnBothSides(const Ints& padding) {
  Ints both = padding;
  both.insert(both.end(), padding.begin(), padding.end());
  return both;
}

Tensor PerChannel(const Tensor& values, const Tensor& like) {
  if (like.rank() < 2) return Invalid("the input has no channels");
  Shape shape(like.rank() - 1, 1);
  shape[0] = like.shape()[1];
  return Reshape(values, shape);
}

Axes AllButChannels(const Tensor& x) {
  Axes axes = {0};
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

Tensor SumAway(const Tensor& x, const Axes& axes) {
  return Squeeze(Sum(x, axes), axes);
}

Tensor CountLike(const Tensor& like, const SymInt& count) {
  RETURN_IF_ERROR(like.status());
  return Convert(NumberTensor(like.builder(), {count}), like.dtype());
}

std::vector<Lowering> LayerLowerings() {
  std::vector<Lowering> all = Autocasting(MatmulLowerings());
  std::ranges::copy(Autocasting(ConvolutionLowerings()),
                    std::back_inserter(all));
  for (const auto part :
       {ActivationGradientLowerings, AttentionLowerings, DistanceLowerings,
        EmbeddingLowerings, LossLowerings, NormalizationLowerings,
        PoolLowerings, RecurrenceLowerings, ResamplingLowerings}) {
    const std::vector<Lowering> lowerings = part();
    all.insert(all.end(), lowerings.begin(), lowerings.end());
  }
  return all;
}

}  // namespace polyloom::torch
