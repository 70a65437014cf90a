// Resizing, and sampling at points.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/interpolation.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using Reals = std::vector<double>;

// The attributes of Resize.
struct Method {
  std::string mode;
  std::string coordinates;
  std::string rounding;
  double cubic_slope;
  double outside_value;
  bool excludes_outside;
  bool antialias;
};

Method ReadMethod(Arguments& a) {
  return {.mode = a.Choice("mode", {"nearest", "linear", "cubic"}),
          .coordinates =
              a.Choice("coordinate_transformation_mode",
                       {"half_pixel", "half_pixel_symmetric",
                        "pytorch_half_pixel", "tf_half_pixel_for_nn",
                        "align_corners", "asymmetric", "tf_crop_and_resize"}),
          .rounding = a.Choice(
              "nearest_mode",
              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          .cubic_slope = a.Real("cubic_coeff_a", -0.75),
          .outside_value = a.Real("extrapolation_value", 0),
          .excludes_outside = a.Flag("exclude_outside"),
          .antialias = a.Flag("antialias")};
}

// What becomes of one axis.
struct Change {
  SymInt input;
  SymInt output;
  double scale = 0;  // Before the size was rounded; 0 stands for output/input.
  // The region to crop, as fractions.
  double begin = 0;
  double end = 1;

  bool IsNone() const {
    return input == output && scale == 0 && begin == 0 && end == 1;
  }
};

absl::Status Scale(double scale, Change& change) {
  constexpr int64_t kParts = 1024;
  if (!(scale > 0x1p-16 && scale < 0x1p16)) {
    return Invalid("it cannot scale by ", scale);
  }
  const std::optional<int64_t> size = change.input.AsConstant();
  const double parts = scale * kParts;
  if (parts == std::round(parts)) {
    const SymInt exact = change.input * std::llround(parts);
    change.output = FloorDiv(exact, kParts);
    if (change.output * kParts == exact) return absl::OkStatus();
  } else if (size) {  // In float32, as shape inference has it.
    change.output = static_cast<int64_t>(static_cast<float>(*size) *
                                         static_cast<float>(scale));
  } else {
    return Unsupported("a dynamic size cannot be scaled by ", scale,
                       "; fix it with --dim");
  }
  change.scale = scale;
  return absl::OkStatus();
}

// Scales all of `axes` alike, so that they fit in their sizes, or cover them.
absl::Status KeepAspect(bool fits, const std::vector<int>& axes,
                        std::vector<Change>& changes) {
  Reals scales;
  for (const int axis : axes) {
    const auto sizes = StaticShape({changes[axis].input, changes[axis].output});
    if (!sizes || sizes->front() == 0) {
      return Unsupported("it keeps the aspect of dynamic or empty axes");
    }
    scales.push_back(static_cast<double>(sizes->back()) /
                     static_cast<double>(sizes->front()));
  }
  const double scale =
      fits ? std::ranges::min(scales) : std::ranges::max(scales);
  for (const int axis : axes) {
    Change& change = changes[axis];
    change.scale = scale;
    change.output =
        std::llround(scale * static_cast<double>(change.input.constant_term()));
  }
  return absl::OkStatus();
}

// With aligned corners, the conformance suite divides by the size before it is
// rounded, and PyTorch and ONNX Runtime by the one after.
absl::Status RequireWholeSize(Change& change) {
  constexpr double kRounding = 1e-6;
  if (change.scale == 0) return absl::OkStatus();
  const auto sizes = StaticShape({change.input, change.output});
  const double exact =
      sizes ? static_cast<double>(sizes->front()) * change.scale : 0;
  if (!sizes || std::abs(exact - static_cast<double>(sizes->back())) >
                    kRounding * exact) {
    return Unsupported("runtimes disagree on align_corners unless ",
                       change.input, " times the scale ", change.scale,
                       " is a whole number; give it sizes instead");
  }
  change.scale = 0;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Change>> ReadChanges(Arguments& a,
                                                const Method& method) {
  const Tensor x = a.x();
  ASSIGN_OR_RETURN(const std::vector<int> axes,
                   ResolveAxes(a.List("axes", AxesFrom(x, 0)), x.rank()));
  ASSIGN_OR_RETURN(const Reals scales, a.KnownReals("scales"));
  ASSIGN_OR_RETURN(const Shape sizes, a.KnownSizes("sizes"));
  ASSIGN_OR_RETURN(const Reals region,
                   method.coordinates == "tf_crop_and_resize"
                       ? a.KnownReals("roi")
                       : Reals());
  if (axes.empty() || (!scales.empty() && !sizes.empty()) ||
      scales.size() + sizes.size() != axes.size() ||
      (!region.empty() && region.size() != 2 * axes.size())) {
    return Invalid("it takes either a scale or a size for each axis");
  }
  std::vector<Change> changes;
  for (const SymInt& size : x.shape()) changes.push_back({size, size});
  for (size_t i = 0; i < axes.size(); ++i) {
    Change& change = changes[axes[i]];
    if (sizes.empty()) {
      RETURN_IF_ERROR(Scale(scales[i], change));
    } else {
      change.output = sizes[i];
    }
    if (region.empty()) continue;
    change.begin = region[i];
    change.end = region[axes.size() + i];
  }
  const std::string aspect = a.Choice("keep_aspect_ratio_policy",
                                      {"stretch", "not_larger", "not_smaller"});
  if (aspect != "stretch" && !sizes.empty()) {
    RETURN_IF_ERROR(KeepAspect(aspect == "not_larger", axes, changes));
  }
  if (method.coordinates == "align_corners") {
    for (Change& change : changes) RETURN_IF_ERROR(RequireWholeSize(change));
  }
  return changes;
}

// Whether the library node does the same, as it does for PyTorch's exports.
bool SuitsNode(const Method& method, const Change& change) {
  if (method.mode == "nearest") {
    return method.coordinates == "asymmetric" && method.rounding == "floor";
  }
  if (method.antialias || method.excludes_outside ||
      (method.mode == "cubic" && method.cubic_slope != -0.75)) {
    return false;
  }
  return method.coordinates == "half_pixel" ||
         method.coordinates == "asymmetric" ||
         method.coordinates == "align_corners" ||
         (method.coordinates == "pytorch_half_pixel" &&
          Less(1, change.output).always());
}

// Where each result lies in the input, in float64.
Tensor Positions(Builder& builder, const Method& method, const Change& change) {
  const Tensor i = Cast(Iota(builder, {change.output}, 0), DType::kFloat64);
  const Tensor input = Number(i, change.input);
  const Tensor output = Number(i, change.output);
  const Tensor exact = change.scale == 0 ? output : input * change.scale;
  const std::string& kind = method.coordinates;
  if (kind == "asymmetric") return i * input / exact;
  if (kind == "align_corners") {
    return Where(Equal(exact, 1), 0, i * (input - 1.0) / (exact - 1.0));
  }
  if (kind == "tf_crop_and_resize") {
    const double span = change.end - change.begin;
    return (input - 1.0) * change.begin +
           Where(Equal(exact, 1), (input - 1.0) * span / 2.0,
                 i * span * (input - 1.0) / (exact - 1.0));
  }
  Tensor middle = (i + 0.5) * input / exact;
  if (kind == "tf_half_pixel_for_nn") return middle;
  if (kind == "pytorch_half_pixel") {
    return Where(output > 1, middle - 0.5, 0);
  }
  if (kind == "half_pixel") return middle - 0.5;
  return (exact - output) / exact * input / 2.0 + middle - 0.5;
}

Tensor Floor(const Tensor& x) { return Elementwise(ScalarOp::kFloor, {x}); }

// The elements at whole `positions`, or else those at the nearest edge.
Tensor Sample(const Tensor& x, int axis, const Tensor& positions) {
  const Tensor inside =
      Minimum(Relu(positions), Number(positions, x.shape()[axis] - 1));
  return CallOne("gather", {x, Cast(inside, DType::kInt64)}, {{"axis", axis}});
}

Tensor Nearest(const Tensor& positions, const std::string& rounding) {
  if (rounding == "floor") return Floor(positions);
  if (rounding == "round_prefer_ceil") return Floor(positions + 0.5);
  return -Floor(-(rounding == "ceil" ? positions : positions - 0.5));
}

Tensor Filtered(const Tensor& x, int axis, const Tensor& positions,
                const Method& method, const Change& change) {
  RETURN_IF_ERROR(ops::RequireFloat(x));
  // Against aliasing, the filter is at least as wide as a step.
  double width = 1;
  if (method.antialias) {
    const auto sizes = StaticShape({change.input, change.output});
    if (!sizes) return Unsupported("antialiasing needs fixed sizes");
    const double step =
        change.scale != 0
            ? 1 / change.scale
            : static_cast<double>(sizes->front()) /
                  std::max(static_cast<double>(sizes->back()), 1.0);
    width = std::max(step, 1.0);
  }
  const auto mode = method.mode == "cubic" ? ops::Interpolation::kCubic
                                           : ops::Interpolation::kLinear;
  const double reach = std::ceil(static_cast<int>(mode) * width);
  const Tensor center = Unsqueeze(positions, 1);
  const Tensor taps =
      Floor(center) + (1 - reach) +
      Cast(Iota(x.builder(), {2 * std::llround(reach)}, 0), DType::kFloat64);
  Tensor weights =
      ops::FilterWeight(mode, (taps - center) / width, method.cubic_slope);
  if (method.excludes_outside) {
    weights =
        Where((taps >= 0) & (taps < Number(taps, change.input)), weights, 0);
  }
  if (method.excludes_outside || method.antialias) {
    const Tensor total = Sum(weights, {1});
    weights = weights / Where(Equal(total, 0), 1, total);
  }
  weights = x.builder().Materialize(Cast(weights, x.dtype()));
  for (int i = axis + 1; i < x.rank(); ++i) weights = Unsqueeze(weights, -1);
  return CallOne("sum", {Sample(x, axis, taps) * weights},
                 {{"axes", Ints{axis + 1}}});
}

Tensor ResizeAxis(const Tensor& x, int axis, const Method& method,
                  const Change& change) {
  RETURN_IF_ERROR(x.status());
  const Tensor positions = Positions(x.builder(), method, change);
  Tensor y = method.mode == "nearest"
                 ? Sample(x, axis, Nearest(positions, method.rounding))
                 : Filtered(x, axis, positions, method, change);
  if (method.coordinates != "tf_crop_and_resize") return y;
  const Tensor is_inside =
      (positions >= 0) & (positions <= Number(positions, change.input - 1));
  return Where(ops::AlongAxis(is_inside, axis, x.rank()), y,
               method.outside_value);
}

Tensor Resized(const Arguments& a, Tensor x, const Method& method,
               const std::vector<Change>& changes) {
  Shape sizes;
  Reals scales;
  bool suits_node = true;
  for (const Change& change : changes) {
    if (sizes.empty() && change.IsNone()) continue;
    RETURN_IF_ERROR(a.Require(Less(0, change.output), "its result is empty"));
    sizes.push_back(change.output);
    scales.push_back(change.scale);
    suits_node = suits_node && (change.IsNone() || SuitsNode(method, change));
  }
  if (sizes.empty()) return x;
  if (suits_node) {
    return CallOne(
        "resize", {x},
        {{"output_size", sizes},
         {"scales", scales},
         {"mode", method.mode},
         {"centered", method.coordinates.ends_with("half_pixel") ? 1 : 0},
         {"align_corners", method.coordinates == "align_corners" ? 1 : 0}});
  }
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (!changes[axis].IsNone()) x = ResizeAxis(x, axis, method, changes[axis]);
  }
  return x;
}

Tensor Resize(Arguments& a) {
  const Method method = ReadMethod(a);
  ASSIGN_OR_RETURN(const std::vector<Change> changes, ReadChanges(a, method));
  return Resized(a, a.x(), method, changes);
}

// Upsample, and Resize before opset 11.
Tensor Rescale(Arguments& a, const Reals& scales) {
  Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  if (std::ssize(scales) != x.rank()) {
    return Invalid("it takes a scale for each axis");
  }
  const std::string mode = a.Choice("mode", {"nearest", "linear"});
  // The nearest element is the next one along an axis that shrinks, and the
  // previous one along an axis that grows.
  for (const bool shrinks : {true, false}) {
    std::vector<Change> changes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      changes.push_back({x.shape()[axis], x.shape()[axis]});
      if ((scales[axis] < 1) != shrinks) continue;
      RETURN_IF_ERROR(Scale(scales[axis], changes.back()));
    }
    x = Resized(a, x,
                {.mode = mode,
                 .coordinates = "asymmetric",
                 .rounding = shrinks ? "ceil" : "floor"},
                changes);
  }
  return x;
}

Tensor RescaleByAttribute(Arguments& a) {
  return Rescale(a, a.Get<Reals>("scales"));
}

Tensor RescaleByInput(Arguments& a) {
  ASSIGN_OR_RETURN(const Reals scales, a.KnownReals("scales"));
  return Rescale(a, scales);
}

Tensor GridSample(Arguments& a) {
  const std::string mode =
      a.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const Tensor x = a.x();
  if (x.rank() == 0) return Invalid("its input has no batch");
  return CallOne("grid_sample",
                 {x, Cast(a.Conform(a["grid"], 0, x.shape()[0]), x.dtype())},
                 {{"mode", mode.substr(mode.starts_with("bi") ? 2 : 0)},
                  {"padding", a.Text("padding_mode", "zeros")},
                  {"align_corners", a.Int("align_corners", 0)}});
}

Tensor AffineGrid(Arguments& a) {
  const Tensor theta = a.x();
  ASSIGN_OR_RETURN(const Shape size, a.KnownSizes("size"));
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank < 1 || theta.rank() != 3 || theta.shape()[1] != rank ||
      theta.shape()[2] != rank + 1) {
    return Invalid("a ", ops::Describe(theta), " does not suit the size");
  }
  // Over [batch, spatial..., coordinate].
  Shape shape(rank + 2, 1);
  shape.front() = theta.shape()[0];
  shape.back() = rank;
  const auto column = [&](int i) {
    return Cast(Reshape(Row(theta, 2, i), shape), DType::kFloat64);
  };
  Tensor grid = column(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const SymInt& count = size[2 + axis];
    const Tensor i = Cast(Iota(a.builder(), {count}, 0), DType::kFloat64);
    const Tensor fraction = a.Flag("align_corners")
                                ? i / Number(i, Max(count - 1, 1))
                                : (i + 0.5) / Number(i, count);
    grid = grid + column(rank - 1 - axis) *
                      ops::AlongAxis(fraction * 2.0 - 1.0, 1 + axis, rank + 2);
  }
  return Cast(grid, theta.dtype());
}

}  // namespace

std::vector<Lowering> ResamplingLowerings() {
  return {
      {"Upsample", 7, "X", RescaleByAttribute},
      {"Upsample", 9, "X scales!", RescaleByInput},
      {"Resize", 10, "X scales!", RescaleByInput},
      {"Resize", 11, "X roi!? scales!? sizes!?", Resize,
       "Interpolating integers; `align_corners` with a scale that gives no "
       "whole size"},
      {"GridSample", 16, "X grid", GridSample},
      {"AffineGrid", 20, "theta size!", AffineGrid},
  };
}

}  // namespace polyloom::onnx
