// Operators that resize, pad, sample or shuffle images.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/constant_pad.h"
#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

enum class Filter : uint8_t {
  kNearest,
  kNearestExact,
  kLinear,
  kCubic,
  kSmoothLinear,
  kSmoothCubic,
};

// The scale of each spatial axis, or 0.
std::vector<double> Scales(const Arguments& a, size_t rank) {
  if (a.has("scale_factors")) return a.reals("scale_factors");
  std::vector<double> scales;
  for (const char* name :
       {"scales_d", "scales_h", rank == 1 ? "scales" : "scales_w"}) {
    scales.push_back(a.has(name) ? std::max(a.real(name), 0.0) : 0);
  }
  scales.erase(scales.begin(), scales.end() - static_cast<int>(rank));
  return scales;
}

absl::StatusOr<SymInt> ScaledSize(const SymInt& size, double scale) {
  if (!(scale > 0 && scale < 0x1p16)) return Invalid("the scale is ", scale);
  if (const std::optional<int64_t> known = size.AsConstant()) {
    return static_cast<int64_t>(static_cast<double>(*known) * scale);
  }
  constexpr int64_t kParts = 256;
  const auto parts = static_cast<int64_t>(scale * kParts);
  if (static_cast<double>(parts) != scale * kParts ||
      (parts > kParts && parts % kParts != 0)) {
    return Unsupported("a size that varies cannot be scaled by ", scale);
  }
  return FloorDiv(size * parts, kParts);
}

template <Filter kFilter>
Tensor Upsample(const Arguments& a) {
  using enum Filter;
  constexpr bool kIsNearest = kFilter == kNearest || kFilter == kNearestExact;
  constexpr bool kIsCubic = kFilter == kCubic || kFilter == kSmoothCubic;
  constexpr bool kSmooth = kFilter == kSmoothLinear || kFilter == kSmoothCubic;
  const Tensor x = a.tensor(a.has("self") ? "self" : "input");
  if (x.rank() < 3 || x.rank() > 5) return Invalid("it takes 3 to 5 axes");
  const Shape input(x.shape().begin() + 2, x.shape().end());
  std::vector<double> scales = Scales(a, input.size());
  Shape output = a.has("output_size") ? a.sizes("output_size") : input;
  if (scales.size() != input.size() || output.size() != input.size()) {
    return Invalid("it takes a size or a scale for each spatial axis");
  }
  for (size_t i = 0; i < input.size(); ++i) {
    if (!a.has("output_size")) {
      ASSIGN_OR_RETURN(output[i], ScaledSize(input[i], scales[i]));
    }
    for (const int64_t times : {1, 2}) {
      if (kFilter == kNearest && output[i] == times * input[i] &&
          input[i] != 1 && scales[i] != 0 &&
          scales[i] != static_cast<double>(times)) {
        return Unsupported("PyTorch's kernels disagree on the scale ",
                           scales[i], " where it makes a size ", times,
                           " times as large; give the size instead");
      }
    }
    // These filters leave an axis alone that keeps its size.
    if (!kIsNearest && kFilter != kCubic && output[i] == input[i])
      scales[i] = 0;
  }
  const bool align_corners = a.flag("align_corners");
  return CallOne("resize", {x},
                 {{"output_size", output},
                  {"scales", scales},
                  {"mode", std::string(kIsNearest ? "nearest"
                                       : kIsCubic ? "cubic"
                                                  : "linear")},
                  {"align_corners", int64_t{align_corners}},
                  {"centered",
                   int64_t{kSmooth || (kFilter != kNearest && !align_corners)}},
                  {"antialias", int64_t{kSmooth}}});
}

// For whole factors, where an element's gradient is the sum over its copies.
Tensor NearestBackward(const Arguments& a) {
  const Tensor gradient = a.tensor("grad_output");
  const Shape input = a.sizes("input_size");
  if (input.size() < 3 || input.size() > 5 ||
      gradient.rank() != std::ssize(input)) {
    return Invalid("it takes 3 to 5 axes");
  }
  const std::vector<double> scales = Scales(a, input.size() - 2);
  Shape copies(input.begin(), input.begin() + 2);
  Axes summed;
  for (size_t i = 2; i < input.size(); ++i) {
    const int64_t times =
        Typical(gradient.shape()[i]) / std::max<int64_t>(Typical(input[i]), 1);
    // PyTorch finds positions in float32, where only these factors are exact.
    if (gradient.shape()[i] != input[i] * times ||
        !std::has_single_bit(static_cast<uint64_t>(times)) ||
        (scales[i - 2] != 0 && scales[i - 2] != static_cast<double>(times))) {
      return Unsupported("only factors that are powers of two are supported");
    }
    copies.insert(copies.end(), {input[i], times});
    summed.push_back(std::ssize(copies) - 1);
  }
  return SumAway(Reshape(gradient, copies), summed);
}

Tensor PadFromInside(const Tensor& x, const Shape& amounts,
                     const std::string& mode) {
  ASSIGN_OR_RETURN(const Padding padding, PaddingOf(x, amounts));
  return CallOne(
      "pad", {x},
      {{"before", padding.before}, {"after", padding.after}, {"mode", mode}});
}

Tensor PadByMode(const Arguments& a) {
  if (a.text("mode") == "constant") return ConstantPad(a);
  return PadFromInside(a.self(), a.sizes("pad"), a.text("mode"));
}

Tensor GridSample(const Arguments& a) {
  constexpr std::array kModes = {"linear", "nearest", "cubic"};
  constexpr std::array kPaddings = {"zeros", "border", "reflection"};
  const int64_t mode = a.integer("interpolation_mode");
  const int64_t padding = a.integer("padding_mode");
  if (mode < 0 || mode > 2 || padding < 0 || padding > 2) {
    return Invalid("a mode is not known");
  }
  return CallOne("grid_sample", {a.tensor("input"), a.tensor("grid")},
                 {{"mode", std::string(kModes[mode])},
                  {"padding", std::string(kPaddings[padding])},
                  {"align_corners", int64_t{a.flag("align_corners")}}});
}

// theta [n, axes, axes + 1] times the homogeneous coordinates of each point.
Tensor AffineGrid(const Arguments& a) {
  const Tensor theta = a.tensor("theta");
  const Shape size = a.sizes("size");
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank < 1 || theta.shape() != Shape{size[0], rank, rank + 1}) {
    return Invalid("theta does not suit the size");
  }
  Shape per_image(rank + 2, 1);
  per_image.front() = size[0];
  per_image.back() = rank;
  const auto column = [&](int i) {
    return Reshape(Slice(theta, 2, i, i + 1), per_image);
  };
  Tensor grid = column(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const SymInt& count = size[2 + axis];
    Shape shape(rank + 1 - axis, 1);
    shape.front() = count;
    const Tensor index = Cast(Iota(a.builder(), shape, 0), theta.dtype());
    const SymInt span = a.flag("align_corners") ? Max(count - 1, 1) : count;
    grid = grid + (index * 2.0 - CountLike(theta, count - 1)) /
                      CountLike(theta, span) * column(rank - 1 - axis);
  }
  return grid;
}

// Splits the last three axes into `parts`, reorders those, and merges them.
Tensor Shuffle(const Tensor& x, const Shape& parts, const Axes& order,
               const Shape& merged) {
  const auto with_last = [&](const Shape& last) {
    Shape shape(x.shape().begin(), x.shape().end() - 3);
    shape.insert(shape.end(), last.begin(), last.end());
    return shape;
  };
  Axes axes;
  for (int axis = 0; axis < x.rank() - 3; ++axis) axes.push_back(axis);
  for (const int64_t axis : order) axes.push_back(x.rank() - 3 + axis);
  return Reshape(Permute(Reshape(x, with_last(parts)), axes),
                 with_last(merged));
}

Tensor PixelShuffle(const Arguments& a) {
  const Tensor x = a.self();
  if (x.rank() < 3) return Invalid("it takes at least three axes");
  const SymInt r = a.size("upscale_factor");
  const auto last = x.shape().end() - 3;
  const SymInt channels = FloorDiv(last[0], r * r);
  return Shuffle(x, {channels, r, r, last[1], last[2]}, {0, 3, 1, 4, 2},
                 {channels, last[1] * r, last[2] * r});
}

Tensor PixelUnshuffle(const Arguments& a) {
  const Tensor x = a.self();
  if (x.rank() < 3) return Invalid("it takes at least three axes");
  const SymInt r = a.size("downscale_factor");
  const auto last = x.shape().end() - 3;
  const SymInt height = FloorDiv(last[1], r);
  const SymInt width = FloorDiv(last[2], r);
  return Shuffle(x, {last[0], height, r, width, r}, {0, 2, 4, 1, 3},
                 {last[0] * r * r, height, width});
}

Tensor ChannelShuffle(const Arguments& a) {
  const Tensor grouped = ops::SplitAxis(a.self(), 1, a.size("groups"));
  return ops::MergeAxes(Transpose(grouped, 1, 2), 1);
}

}  // namespace

std::vector<Lowering> ResamplingLowerings() {
  using enum Filter;
  constexpr std::string_view kSized =
      "Tensor self, SymInt[] output_size, bool align_corners=False, "
      "float? scales=None, float? scales_d=None, float? scales_h=None, "
      "float? scales_w=None";
  constexpr std::string_view kVec =
      "Tensor input, SymInt[]? output_size, bool align_corners=False, "
      "float[]? scale_factors";
  constexpr std::string_view kPad = "Tensor self, SymInt[] padding";
  return {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", kSized,
       Upsample<kNearest>},
      {"upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec",
       kVec, Upsample<kNearest>},
      {"_upsample_nearest_exact1d _upsample_nearest_exact2d "
       "_upsample_nearest_exact3d",
       kSized, Upsample<kNearestExact>},
      {"_upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec "
       "_upsample_nearest_exact3d.vec",
       kVec, Upsample<kNearestExact>},
      {"upsample_nearest1d_backward upsample_nearest2d_backward "
       "upsample_nearest3d_backward",
       "Tensor grad_output, SymInt[] output_size, SymInt[] input_size, "
       "float? scales=None, float? scales_d=None, float? scales_h=None, float? "
       "scales_w=None",
       NearestBackward},
      {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", kSized,
       Upsample<kLinear>},
      {"upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec",
       kVec, Upsample<kLinear>},
      {"upsample_bicubic2d", kSized, Upsample<kCubic>},
      {"upsample_bicubic2d.vec", kVec, Upsample<kCubic>},
      {"_upsample_bilinear2d_aa", kSized, Upsample<kSmoothLinear>},
      {"_upsample_bilinear2d_aa.vec", kVec, Upsample<kSmoothLinear>},
      {"_upsample_bicubic2d_aa", kSized, Upsample<kSmoothCubic>},
      {"_upsample_bicubic2d_aa.vec", kVec, Upsample<kSmoothCubic>},

      {"grid_sampler grid_sampler_2d grid_sampler_3d",
       "Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
       "bool align_corners",
       GridSample},
      {"affine_grid_generator",
       "Tensor theta, SymInt[] size, bool align_corners", AffineGrid},

      {"pad",
       "Tensor self, SymInt[] pad, str mode=constant, Scalar? value=None",
       PadByMode},
      {"_pad_circular", "Tensor self, SymInt[] pad, str mode=circular",
       PadByMode},
      {"reflection_pad1d reflection_pad2d reflection_pad3d", kPad,
       +[](const Arguments& a) {
         return PadFromInside(a.self(), a.sizes("padding"), "reflect");
       }},
      {"replication_pad1d replication_pad2d replication_pad3d", kPad,
       +[](const Arguments& a) {
         return PadFromInside(a.self(), a.sizes("padding"), "replicate");
       }},

      {"pixel_shuffle", "Tensor self, int upscale_factor", PixelShuffle},
      {"pixel_unshuffle", "Tensor self, int downscale_factor", PixelUnshuffle},
      {"channel_shuffle native_channel_shuffle", "Tensor self, SymInt groups",
       ChannelShuffle},
  };
}

}  // namespace polyloom::torch
