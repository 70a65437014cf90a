#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_join.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/window.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

absl::StatusOr<Window> ReadPoolWindow(const Tensor& x,
                                      const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto taps,
                   attributes.Get<std::vector<int64_t>>("window"));
  return ReadWindow(x.shape(), {taps.begin(), taps.end()}, attributes);
}

// How many taps at `position` lie in the input, or also in its padding.
SymInt CountTaps(const WindowAxis& axis, const SymInt& position,
                 bool with_padding) {
  if (with_padding && !axis.ceil_mode) return axis.taps;
  const auto taps_below = [&](const SymInt& limit) {
    return CeilDiv(limit - axis.Source(position, 0), axis.dilation);
  };
  if (with_padding) return Min(axis.taps, taps_below(axis.input + axis.after));
  return Max(Min(axis.taps, taps_below(axis.input)) - Max(0, taps_below(0)), 0);
}

// What the sum of each window is divided by, over its positions.
Tensor WindowDivisor(const Tensor& x, const Window& window,
                     const Attributes& attributes) {
  RETURN_IF_ERROR(RequireFloat(x));
  ASSIGN_OR_RETURN(const int64_t with_padding,
                   attributes.GetOr<int64_t>("count_include_pad", 0));
  if (attributes.Has("divisor")) {
    ASSIGN_OR_RETURN(const auto divisor, attributes.Get<int64_t>("divisor"));
    if (divisor == 0) return Invalid("the divisor cannot be 0");
    return ScalarLike(x, static_cast<double>(divisor));
  }
  Shape positions;
  for (const WindowAxis& axis : window) positions.push_back(axis.output);
  return x.builder().Compute(positions, [&](const Indices& indices) {
    SymInt count = 1;
    for (size_t i = 0; i < window.size(); ++i) {
      count = count * CountTaps(window[i], indices[i], with_padding != 0);
    }
    return Count(count, x.dtype());
  });
}

// The part of an axis that one output of an adaptive pool covers.
struct Bin {
  SymInt begin;
  SymInt size;
};

Bin BinAt(const SymInt& position, const SymInt& input, const SymInt& output) {
  const SymInt begin = FloorDiv(position * input, output);
  return {begin, CeilDiv((position + 1) * input, output) - begin};
}

// The view [leading..., positions..., taps...] of x [leading..., spatial...],
// with taps for the largest bin, and `fill` in what a smaller one lacks.
Tensor UnfoldBins(const Tensor& x, const Shape& outputs, Literal fill) {
  RETURN_IF_ERROR(x.status());
  const size_t leading = x.rank() - outputs.size();
  Shape space = x.shape();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const SymInt& size = x.shape()[leading + i];
    space[leading + i] = outputs[i];
    space.push_back(CeilDiv(size, outputs[i]) +
                    (Mod(size, outputs[i]) == 0 ? 0 : 1));
  }
  return x.builder().Compute(space, [&](const Indices& indices) {
    Indices source(indices.begin(), indices.begin() + x.rank());
    Predicate inside;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [begin, size] =
          BinAt(indices[leading + i], x.shape()[leading + i], outputs[i]);
      const SymInt& tap = indices[x.rank() + i];
      source[leading + i] = begin + tap;
      if (size != space[x.rank() + i]) inside = inside && Less(tap, size);
    }
    return Guard(inside, x(source), Scalar::Of(fill));
  });
}

Tensor SumBins(const Tensor& x, const Shape& outputs) {
  const Axes taps = TrailingAxes(std::ssize(outputs));
  return Squeeze(Sum(UnfoldBins(x, outputs, Literal::Int(x.dtype(), 0)), taps),
                 taps);
}

// The number of elements of `x` in each bin, over its positions.
Tensor BinDivisor(const Tensor& x, const Shape& outputs) {
  RETURN_IF_ERROR(RequireFloat(x));
  const size_t leading = x.rank() - outputs.size();
  return x.builder().Compute(outputs, [&](const Indices& indices) {
    SymInt count = 1;
    for (size_t i = 0; i < outputs.size(); ++i) {
      count =
          count * BinAt(indices[i], x.shape()[leading + i], outputs[i]).size;
    }
    return Count(count, x.dtype());
  });
}

absl::StatusOr<Shape> ReadOutputSize(const Tensor& x,
                                     const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto outputs,
                   attributes.Get<std::vector<int64_t>>("output_size"));
  if (outputs.empty() || outputs.size() > x.shape().size() ||
      std::ranges::min(outputs) < 1) {
    return Invalid("cannot pool a ", Describe(x), " to [",
                   absl::StrJoin(outputs, ", "), "]");
  }
  return Shape(outputs.begin(), outputs.end());
}

// The maximum of each patch of the last `rank` axes, and its row-major index in
// those: that of the last NaN, or else of the first maximum.
Results MaxWithIndex(const Tensor& x, int64_t rank,
                     absl::FunctionRef<Tensor(const Tensor&, Literal)> unfold) {
  const Axes taps = TrailingAxes(rank);
  const Tensor patches = unfold(x, Identity(Combiner::kMax, x.dtype()));
  const Tensor most = Reduce(Combiner::kMax, patches, taps);

  const Shape spatial(x.shape().end() - rank, x.shape().end());
  const Literal none = Identity(Combiner::kMin, DType::kInt64);
  const Tensor index =
      unfold(Reshape(Iota(x.builder(), {Product(spatial)}, 0), spatial), none);
  // The complement of an index is negative, and falls as the index rises.
  const Tensor key =
      Where(IsNan(patches), ~index,
            Where(Equal(patches, most), index, x.builder().Fill({}, none)));
  const Tensor least = Squeeze(Reduce(Combiner::kMin, key, taps), taps);
  return std::vector{Squeeze(most, taps), Maximum(least, ~least)};
}

}  // namespace

Tensor MaxPool(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(x, attributes));
  const Tensor patches = Unfold(x, window, Identity(Combiner::kMax, x.dtype()));
  const Axes taps = TrailingAxes(std::ssize(window));
  return Squeeze(Reduce(Combiner::kMax, patches, taps), taps);
}

Results MaxPoolWithIndices(const Operands& inputs,
                           const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(x, attributes));
  return MaxWithIndex(
      x, std::ssize(window),
      [&](const Tensor& y, Literal fill) { return Unfold(y, window, fill); });
}

Tensor AvgPool(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(x, attributes));
  const Axes taps = TrailingAxes(std::ssize(window));
  const Tensor sum =
      Squeeze(Sum(Unfold(x, window, Literal::Int(x.dtype(), 0)), taps), taps);
  return sum / WindowDivisor(x, window, attributes);
}

Tensor AvgPoolGradient(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[1];
  ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(x, attributes));
  Shape shape(x.shape().begin(), x.shape().end() - std::ssize(window));
  for (const WindowAxis& axis : window) shape.push_back(axis.output);
  RETURN_IF_ERROR(RequireType("gradient", inputs[0], x.dtype(), shape));
  Tensor share = *inputs[0] / WindowDivisor(x, window, attributes);
  for (const WindowAxis& axis : window) {
    share = Unsqueeze(share, -1);
    shape.push_back(axis.taps);
  }
  return Fold(Expand(share, shape), window);
}

Tensor AdaptiveAvgPool(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const Shape outputs, ReadOutputSize(x, attributes));
  return SumBins(x, outputs) / BinDivisor(x, outputs);
}

// The outputs that cover an input are its bin in the opposite direction.
Tensor AdaptiveAvgPoolGradient(const Operands& inputs,
                               const Attributes& attributes) {
  const Tensor& x = *inputs[1];
  ASSIGN_OR_RETURN(const Shape outputs, ReadOutputSize(x, attributes));
  const auto spatial = x.shape().end() - std::ssize(outputs);
  Shape shape(x.shape().begin(), spatial);
  shape.insert(shape.end(), outputs.begin(), outputs.end());
  RETURN_IF_ERROR(RequireType("gradient", inputs[0], x.dtype(), shape));
  return SumBins(*inputs[0] / BinDivisor(x, outputs),
                 {spatial, x.shape().end()});
}

Results AdaptiveMaxPool(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const Shape outputs, ReadOutputSize(x, attributes));
  return MaxWithIndex(x, std::ssize(outputs),
                      [&](const Tensor& y, Literal fill) {
                        return UnfoldBins(y, outputs, fill);
                      });
}

Tensor UnfoldPatches(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(x, attributes));
  return Unfold(x, window, Literal::Int(x.dtype(), 0));
}

Tensor FoldPatches(const Operands& inputs, const Attributes& attributes) {
  const Tensor& patches = *inputs[0];
  ASSIGN_OR_RETURN(const auto size, attributes.Get<Shape>("output_size"));
  if (patches.rank() <= std::ssize(size)) {
    return Invalid("a ", Describe(patches), " holds no such patches");
  }
  const auto taps = patches.shape().end() - std::ssize(size);
  ASSIGN_OR_RETURN(const Window window,
                   ReadWindow(size, {taps, patches.shape().end()}, attributes));
  Shape shape(patches.shape().begin(), taps - 1);
  for (const WindowAxis& axis : window) shape.push_back(axis.output);
  shape.insert(shape.end(), taps, patches.shape().end());
  return Fold(Reshape(patches, shape), window);
}

}  // namespace polyloom::ops
