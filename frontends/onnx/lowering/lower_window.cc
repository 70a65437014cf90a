// Convolutions and pools.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// The attributes that say how a window slides.
struct Sliding {
  Ints taps;
  Ints stride;
  Ints dilation;
  Shape padding;  // Before each axis, then after each.
  std::string auto_pad;

  size_t rank() const { return taps.size(); }
  bool KeepsSize() const { return auto_pad.starts_with("SAME"); }
  SymInt Reach(size_t axis) const {
    return SymInt(taps[axis] - 1) * dilation[axis] + 1;
  }

  void Distribute(size_t axis, const SymInt& total, bool rest_is_after) {
    const SymInt half = FloorDiv(total, 2);
    padding[axis] = rest_is_after ? half : total - half;
    padding[rank() + axis] = total - padding[axis];
  }

  absl::StatusOr<Attributes> ToAttributes() const {
    const std::optional<Ints> amounts = StaticShape(padding);
    if (!amounts) {
      return Unsupported(
          "its padding depends on a dynamic dimension; fix that ",
          "with --dim");
    }
    return Attributes{
        {"stride", stride}, {"dilation", dilation}, {"padding", *amounts}};
  }
};

absl::StatusOr<Sliding> ReadSliding(Arguments& a, const Shape& window,
                                    const Shape& image) {
  const size_t rank = image.size();
  const std::optional<Ints> taps = StaticShape(window);
  if (!taps) return Unsupported("the size of its window is dynamic");
  const Ints pads = a.List("pads", Ints(2 * rank, 0));
  Sliding sliding{
      .taps = *taps,
      .stride = a.List("strides", Ints(rank, 1)),
      .dilation = a.List("dilations", Ints(rank, 1)),
      .padding = {pads.begin(), pads.end()},
      .auto_pad = a.Choice(
          "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""})};
  for (const Ints& numbers : {*taps, sliding.stride, sliding.dilation}) {
    if (rank == 0 || numbers.size() != rank || pads.size() != 2 * rank ||
        std::ranges::min(numbers) < 1 || a.List("kernel_shape", taps) != taps) {
      return Invalid("its window does not suit ", rank, " spatial axes");
    }
  }
  if (sliding.auto_pad == "VALID") sliding.padding.assign(2 * rank, 0);
  return sliding;
}

// Settles the padding for an input of the size `image`.
absl::Status SlideOver(const Arguments& a, const Shape& image, Sliding& sliding,
                       bool may_overhang = false) {
  for (size_t i = 0; i < sliding.rank(); ++i) {
    const int64_t stride = sliding.stride[i];
    if (sliding.KeepsSize()) {
      const SymInt last = (CeilDiv(image[i], stride) - 1) * stride;
      sliding.Distribute(i, Max(last + sliding.Reach(i) - image[i], 0),
                         sliding.auto_pad == "SAME_UPPER");
      continue;
    }
    const SymInt room = image[i] + sliding.padding[i] +
                        sliding.padding[sliding.rank() + i] +
                        (may_overhang ? stride - 1 : 0);
    RETURN_IF_ERROR(a.Require(LessEqual(sliding.Reach(i), room),
                              "the window is larger than the input"));
  }
  return absl::OkStatus();
}

Tensor TransposedConvolution(Arguments& a) {
  const Tensor weight = a["W"];
  const Shape image = Spatial(a.x());
  ASSIGN_OR_RETURN(Sliding sliding, ReadSliding(a, Spatial(weight), image));
  const size_t rank = sliding.rank();
  const Ints extra = a.List("output_padding", Ints(rank, 0));
  const Ints wanted = a.List("output_shape", Ints());
  if (extra.size() != rank || (!wanted.empty() && wanted.size() < rank)) {
    return Invalid("its output does not have ", rank, " spatial axes");
  }
  Shape size;
  for (size_t i = 0; i < rank; ++i) {
    const SymInt whole =
        (image[i] - 1) * sliding.stride[i] + sliding.Reach(i) + extra[i];
    if (wanted.empty() && !sliding.KeepsSize()) {
      size.push_back(whole - sliding.padding[i] - sliding.padding[rank + i]);
      continue;
    }
    size.push_back(wanted.empty() ? image[i] * sliding.stride[i]
                                  : wanted[wanted.size() - rank + i]);
    sliding.Distribute(i, Max(whole - size[i], 0),
                       sliding.auto_pad == "SAME_UPPER");
  }
  ASSIGN_OR_RETURN(Attributes attributes, sliding.ToAttributes());
  return CallOne(
      "transposed_convolution",
      {a.Conform(a.x(), 1, weight.shape()[0]), weight, a.Optional("B")},
      attributes.Set("output_size", size).Set("groups", a.Int("group", 1)));
}

Results CausalConvolution(Arguments& a) {
  const Tensor x = a.x();
  const Tensor weight = a["weight"];
  if (x.rank() != 3 || weight.rank() != 3 || !StaticShape(weight.shape())) {
    return Invalid("cannot convolve a ", ops::Describe(x), " with a ",
                   ops::Describe(weight));
  }
  const int64_t dilation = a.Int("dilation", 1);
  const SymInt kept = (weight.shape()[2] - 1) * dilation;
  if (dilation < 1 || !kept.valid()) {
    return Invalid("the dilation cannot be ", dilation);
  }
  const Tensor past = a.Optional("past_state")
                          .value_or(Expand(ScalarLike(x, 0),
                                           {x.shape()[0], x.shape()[1], kept}));
  RETURN_IF_ERROR(past.status());
  RETURN_IF_ERROR(a.RequireEqual(past.shape().back(), kept));
  const Tensor all = Join(a, {past, x}, 2);
  const Attributes attributes = {{"groups", weight.shape()[0].constant_term()},
                                 {"dilation", Ints{dilation}}};
  // No window fits in the state alone.
  Tensor y = x.shape()[2] == 0
                 ? x
                 : CallOne("convolution", {all, weight, a.Optional("bias")},
                           attributes);
  if (a.Choice("activation", {"none", "silu", "swish"}) != "none") {
    y = y * ops::Sigmoid(y);
  }
  return std::vector{y, Slice(all, 2, x.shape()[2], std::nullopt)};
}

absl::StatusOr<Attributes> PoolWindow(Arguments& a, const Tensor& x) {
  RETURN_IF_ERROR(x.status());
  const Ints taps = a.List("kernel_shape");
  const Shape image = Spatial(x);
  ASSIGN_OR_RETURN(Sliding sliding,
                   ReadSliding(a, {taps.begin(), taps.end()}, image));
  const bool rounds_up = a.Flag("ceil_mode") && !sliding.KeepsSize() &&
                         sliding.auto_pad != "VALID";
  RETURN_IF_ERROR(SlideOver(a, image, sliding, rounds_up));
  ASSIGN_OR_RETURN(Attributes attributes, sliding.ToAttributes());
  return attributes.Set("window", taps).Set("ceil_mode", rounds_up ? 1 : 0);
}

// `index` is row-major within each image, and becomes one into all of `x`.
Tensor WholeIndex(const Tensor& x, const Tensor& index, bool is_column_major) {
  const Shape image = Spatial(x);
  Tensor within = index;
  if (is_column_major) {
    within = SizeLike(x, 0);
    Tensor rest = index;
    for (size_t i = image.size(); i-- > 0;) {
      const Tensor size = SizeLike(x, image[i]);
      within = within * size + Elementwise(ScalarOp::kRem, {rest, size});
      rest = rest / size;
    }
  }
  return within + x.builder().Compute(index.shape(), [&](const Indices& i) {
    return Scalar::Index((i[0] * x.shape()[1] + i[1]) * Product(image));
  });
}

Results MaxPool(Arguments& a) {
  const bool is_column_major = a.Flag("storage_order");
  ASSIGN_OR_RETURN(const Attributes window, PoolWindow(a, a.x()));
  if (!a.Wants(1)) return Call("max_pool", {a.x()}, window);
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   Call("max_pool_with_indices", {a.x()}, window));
  return std::vector{results[0],
                     WholeIndex(a.x(), results[1], is_column_major)};
}

Tensor Power(const Tensor& x, double exponent) {
  return Elementwise(ScalarOp::kPow, {x, ScalarLike(x, exponent)});
}

Tensor NormPool(Arguments& a) {
  const auto p = static_cast<double>(a.Int("p", 2));
  ASSIGN_OR_RETURN(Attributes window, PoolWindow(a, a.x()));
  return Power(
      CallOne("avg_pool", {Power(Abs(a.x()), p)}, window.Set("divisor", 1)),
      1 / p);
}

Tensor OverImages(std::string_view op, const Tensor& x) {
  return CallOne(op, {x}, {{"axes", AxesFrom(x, 2)}, {"keep_axes", 1}});
}

Tensor GlobalNormPool(Arguments& a) {
  const auto p = static_cast<double>(a.Int("p", 2));
  return Power(OverImages("sum", Power(Abs(a.x()), p)), 1 / p);
}

Tensor LocalResponseNorm(Arguments& a) {
  const Tensor x = a.x();
  const int64_t size = a.Int("size");
  const Tensor mean = CallOne("avg_pool", {Transpose(x * x, 1, -1)},
                              {{"window", Ints{size}},
                               {"padding", Ints{(size - 1) / 2, size / 2}},
                               {"count_include_pad", 1}});
  const Tensor energy =
      Transpose(mean, 1, -1) * a.Real("alpha", 1e-4) + a.Real("bias", 1);
  return x / Power(energy, a.Real("beta", 0.75));
}

Tensor ColumnsToImage(Arguments& a) {
  const Tensor columns = a.x();
  ASSIGN_OR_RETURN(const Shape image, a.KnownSizes("image_shape"));
  ASSIGN_OR_RETURN(const Shape taps, a.KnownSizes("block_shape"));
  ASSIGN_OR_RETURN(const Sliding sliding, ReadSliding(a, taps, image));
  if (columns.rank() != 3) return Invalid("its input must have three axes");
  const Shape& in = columns.shape();
  const SymInt channels = FloorDiv(in[1], Product(taps));
  Shape patches = {in[0], channels, in[2]};
  patches.insert(patches.end(), taps.begin(), taps.end());
  const Tensor blocks = Transpose(
      Reshape(columns, {in[0], channels, Product(taps), in[2]}), 2, 3);
  ASSIGN_OR_RETURN(Attributes attributes, sliding.ToAttributes());
  return CallOne("fold", {Reshape(blocks, patches)},
                 attributes.Set("output_size", image));
}

}  // namespace

std::vector<Lowering> WindowLowerings() {
  constexpr std::string_view kRank = "More than 3 spatial axes";
  return {
      {"Conv", 1, "X W B?",
       +[](Arguments& a) {
         return Convolve(a, a.x(), a["W"], a.Optional("B"));
       },
       kRank},
      {"ConvTranspose", 1, "X W B?", TransposedConvolution, kRank},
      {"CausalConvWithState", 27, "input weight bias? past_state?",
       CausalConvolution},
      {"Col2Im", 18, "input image_shape! block_shape!", ColumnsToImage, kRank},

      {"MaxPool", 1, "X", MaxPool, kRank},
      {"AveragePool", 1, "X",
       +[](Arguments& a) { return AveragePool(a, a.x()); }, kRank},
      {"LpPool", 2, "X", NormPool, kRank},
      {"GlobalMaxPool", 1, "X",
       +[](Arguments& a) { return OverImages("max", a.x()); }},
      {"GlobalAveragePool", 1, "X",
       +[](Arguments& a) { return GlobalAveragePool(a.x()); }},
      {"GlobalLpPool", 2, "X", GlobalNormPool},
      {"LRN", 1, "X", LocalResponseNorm},
  };
}

Tensor Convolve(Arguments& a, Tensor x, const Tensor& weight,
                const std::optional<Tensor>& bias) {
  RETURN_IF_ERROR(x.status());
  RETURN_IF_ERROR(weight.status());
  const int64_t groups = a.Int("group", 1);
  ASSIGN_OR_RETURN(Sliding sliding,
                   ReadSliding(a, Spatial(weight), Spatial(x)));
  RETURN_IF_ERROR(SlideOver(a, Spatial(x), sliding));
  x = a.Conform(x, 1, weight.shape()[1] * groups);
  if (!StaticShape(sliding.padding)) {
    const auto middle = sliding.padding.begin() + std::ssize(sliding.taps);
    Shape before = {0, 0};
    Shape after = {0, 0};
    before.insert(before.end(), sliding.padding.begin(), middle);
    after.insert(after.end(), middle, sliding.padding.end());
    x = Pad(x, before, after, Literal::Int(x.dtype(), 0));
    std::ranges::fill(sliding.padding, SymInt(0));
  }
  ASSIGN_OR_RETURN(Attributes attributes, sliding.ToAttributes());
  return CallOne("convolution", {x, weight, bias},
                 attributes.Set("groups", groups));
}

Tensor AveragePool(Arguments& a, const Tensor& x) {
  ASSIGN_OR_RETURN(Attributes window, PoolWindow(a, x));
  const bool counts_padding = a.Flag("count_include_pad");
  // With ceil_mode, the last window may reach beyond the padding. The suite
  // counts that part for dilated windows. PyTorch, which has only the others,
  // does not, and its exports must keep their meaning.
  const auto is_dilated = [](int64_t step) { return step > 1; };
  if (counts_padding &&
      std::ranges::any_of(a.List("dilations", Ints()), is_dilated)) {
    const Ints taps = a.List("kernel_shape");
    const SymInt count = Product(Shape(taps.begin(), taps.end()));
    window.Set("divisor", count.AsConstant().value_or(0));
  }
  return CallOne("avg_pool", {x},
                 window.Set("count_include_pad", counts_padding ? 1 : 0));
}

Tensor GlobalAveragePool(const Tensor& x) {
  return CallOne("adaptive_avg_pool", {x},
                 {{"output_size", Ints(Spatial(x).size(), 1)}});
}

}  // namespace polyloom::onnx
