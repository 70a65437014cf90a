// Convolutions, their gradients, and sliding windows as columns.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

absl::StatusOr<Ints> Padding(const Arguments& a, size_t rank) {
  const auto* mode = a["padding"].As<std::string>();
  if (mode == nullptr) return OnBothSides(a.integers("padding", rank));
  Ints padding(2 * rank, 0);
  if (*mode == "valid") return padding;
  const auto weight = StaticShape(a.tensor("weight").shape());
  const Ints dilation = a.integers("dilation", rank);
  if (*mode != "same" || !weight || dilation.size() != rank) {
    return Unsupported("the padding ", *mode, " is not supported here");
  }
  for (size_t i = 0; i < rank; ++i) {
    const int64_t total = dilation[i] * ((*weight)[2 + i] - 1);
    padding[i] = total / 2;
    padding[rank + i] = total - padding[i];
  }
  return padding;
}

absl::StatusOr<Attributes> ConvolutionWindow(const Arguments& a) {
  if (a.tensor("weight").rank() < 3) return Invalid("the weight has no window");
  const size_t rank = a.tensor("weight").rank() - 2;
  ASSIGN_OR_RETURN(const Ints padding, Padding(a, rank));
  return Attributes{{"stride", a.integers("stride", rank)},
                    {"padding", padding},
                    {"dilation", a.integers("dilation", rank)},
                    {"groups", a.integer("groups")}};
}

// The sizes after the batch and the channels.
Shape Spatial(const Tensor& x) {
  return {x.shape().begin() + std::min(x.rank(), 2), x.shape().end()};
}

absl::StatusOr<Shape> TransposedSize(const Arguments& a, Shape size) {
  const Shape taps = Spatial(a.tensor("weight"));
  const Ints stride = a.integers("stride", taps.size());
  const Ints padding = a.integers("padding", taps.size());
  const Ints dilation = a.integers("dilation", taps.size());
  const Ints extra = a.integers("output_padding", taps.size());
  for (const size_t count : {size.size(), stride.size(), padding.size(),
                             dilation.size(), extra.size()}) {
    if (count != taps.size()) return Invalid("the numbers of axes differ");
  }
  for (size_t i = 0; i < taps.size(); ++i) {
    size[i] = (size[i] - 1) * stride[i] + (taps[i] - 1) * dilation[i] + 1 +
              extra[i] - padding[i] - padding[i];
  }
  return size;
}

template <bool kTransposed>
Tensor Convolution(const Arguments& a) {
  ASSIGN_OR_RETURN(Attributes window, ConvolutionWindow(a));
  const Tensor weight = a.tensor("weight");
  const bool batched = a.tensor("input").rank() == weight.rank();
  const Tensor x =
      batched ? a.tensor("input") : Unsqueeze(a.tensor("input"), 0);
  const bool transposed =
      kTransposed || (a.has("transposed") && a.flag("transposed"));
  if (transposed) {
    ASSIGN_OR_RETURN(const Shape size, TransposedSize(a, Spatial(x)));
    window.Set("output_size", size);
  }
  Tensor y = CallOne(transposed ? "transposed_convolution" : "convolution",
                     {x, weight, a.optional_tensor("bias")}, window);
  RETURN_IF_ERROR(y.status());
  // PyTorch gives no channels for none, whatever the number of filters.
  if (!transposed && x.shape()[1] == 0) y = Slice(y, 1, 0, 0);
  return batched ? y : Squeeze(y, {0});
}

// A transposed convolution has the gradients of a plain one, with the roles of
// its input and its result exchanged.
Results ConvolutionBackward(const Arguments& a) {
  ASSIGN_OR_RETURN(const Attributes window, ConvolutionWindow(a));
  const Tensor gradient = a.tensor("grad_output");
  const Tensor x = a.tensor("input");
  const Tensor weight = a.tensor("weight");
  const bool transposed = a.flag("transposed");
  Tensor of_input =
      transposed ? CallOne("convolution", {gradient, weight}, window)
                 : CallOne("transposed_convolution", {gradient, weight},
                           Attributes(window).Set("output_size", Spatial(x)));
  // Output padding beyond a stride adds positions.
  for (int axis = 2; transposed && axis < x.rank(); ++axis) {
    of_input = Slice(of_input, axis, 0, x.shape()[axis]);
  }
  const Tensor of_weight =
      CallOne("convolution_weight_gradient",
              {transposed ? x : gradient, transposed ? gradient : x},
              Attributes(window).Set("window", Spatial(weight)));
  return std::vector{of_input, of_weight,
                     SumAway(gradient, AllButChannels(gradient))};
}

Attributes ColumnWindow(const Arguments& a) {
  return {{"stride", a.integers("stride", 2)},
          {"padding", OnBothSides(a.integers("padding", 2))},
          {"dilation", a.integers("dilation", 2)}};
}

// [..., c, height, width] to [..., c*taps, positions].
Tensor ImageToColumns(const Arguments& a) {
  const Tensor patches =
      CallOne("unfold", {a.self()},
              ColumnWindow(a).Set("window", a.integers("kernel_size", 2)));
  RETURN_IF_ERROR(patches.status());
  if (patches.rank() < 5) return Invalid("the input has no channels");
  const Tensor columns = Transpose(Transpose(patches, -4, -2), -3, -1);
  const auto last = columns.shape().end() - 5;
  Shape shape(columns.shape().begin(), last);
  shape.insert(shape.end(), {last[0] * last[1] * last[2], last[3] * last[4]});
  return Reshape(columns, shape);
}

Tensor ColumnsToImage(const Arguments& a) {
  const Tensor columns = a.self();
  const Ints taps = a.integers("kernel_size", 2);
  if (columns.rank() < 2 || taps.size() != 2) {
    return Invalid("it takes a matrix, and a window of two axes");
  }
  const auto last = columns.shape().end() - 2;
  Shape shape(columns.shape().begin(), last);
  shape.insert(shape.end(), {FloorDiv(last[0], SymInt(taps[0]) * taps[1]),
                             taps[0], taps[1], last[1]});
  Shape size = a.sizes("output_size");
  if (size.size() == 1) size.push_back(size.front());
  return CallOne(
      "fold", {Transpose(Transpose(Reshape(columns, shape), -1, -2), -2, -3)},
      ColumnWindow(a).Set("output_size", size));
}

}  // namespace

std::vector<Lowering> ConvolutionLowerings() {
  return {
      {"conv1d conv2d conv3d convolution",
       "Tensor input, Tensor weight, Tensor? bias=None, int[] stride=1, "
       "int[] padding=0, int[] dilation=1, bool transposed=False, "
       "int[] output_padding=0, int groups=1",
       Convolution<false>},
      // The last three choose among cuDNN's algorithms.
      {"_convolution _convolution.deprecated",
       "Tensor input, Tensor weight, Tensor? bias, int[] stride, "
       "int[] padding, int[] dilation, bool transposed, int[] output_padding, "
       "int groups, bool benchmark, bool deterministic, bool allow_tf32=True",
       Convolution<false>},
      {"_convolution_mode",
       "Tensor input, Tensor weight, Tensor? bias, int[] stride, str padding, "
       "int[] dilation, int groups",
       Convolution<false>},
      {"conv1d.padding conv2d.padding conv3d.padding",
       "Tensor input, Tensor weight, Tensor? bias=None, int[] stride=1, "
       "str padding=valid, int[] dilation=1, int groups=1",
       Convolution<false>},
      {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
       "Tensor input, Tensor weight, Tensor? bias=None, int[] stride=1, "
       "int[] padding=0, int[] output_padding=0, int groups=1, "
       "int[] dilation=1",
       Convolution<true>},
      {"convolution_backward",
       "Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
       "int[] stride, int[] padding, int[] dilation, bool transposed, "
       "int[] output_padding, int groups, bool[] output_mask",
       ConvolutionBackward},

      {"im2col",
       "Tensor self, int[] kernel_size, int[] dilation, int[] padding, "
       "int[] stride",
       ImageToColumns},
      {"col2im",
       "Tensor self, SymInt[] output_size, int[] kernel_size, int[] dilation, "
       "int[] padding, int[] stride",
       ColumnsToImage},
  };
}

}  // namespace polyloom::torch
