// The two adjoints of a convolution: for its input, and for its weight.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/contraction.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/window.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// Labels for Contract(), which has n for the batch, g for groups, and c and f
// for the channels and filters of a group.
std::string Positions(const Window& window) { return {"xyz", window.size()}; }
std::string Taps(const Window& window) { return {"uvw", window.size()}; }

absl::StatusOr<int64_t> ReadGroups(const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto groups, attributes.GetOr<int64_t>("groups", 1));
  if (groups < 1) return Invalid("there cannot be ", groups, " groups");
  return groups;
}

// Without strides, it is a convolution with the mirrored weight. Nothing if
// that would have to crop its input.
std::optional<Attributes> MirroredWindow(const Tensor& x,
                                         const Window& window) {
  std::vector<int64_t> dilation;
  Shape padding(2 * window.size());
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    if (axis.stride != 1) return std::nullopt;
    dilation.push_back(axis.dilation);
    padding[i] = axis.Source(0, axis.taps - 1);
    padding[window.size() + i] = axis.input + axis.before - x.shape()[2 + i];
  }
  const auto amounts = StaticShape(padding);
  if (!amounts || std::ranges::min(*amounts) < 0) return std::nullopt;
  return Attributes{{"padding", *amounts}, {"dilation", dilation}};
}

// [c, f/groups, taps...] as [f, c/groups, reversed taps...].
Tensor MirroredWeight(const Tensor& weight, int64_t groups) {
  Tensor mirrored =
      MergeAxes(Transpose(SplitAxis(weight, 0, groups), 1, 2), /*first=*/0);
  for (int axis = 2; axis < weight.rank(); ++axis) {
    mirrored = Slice(mirrored, axis, std::nullopt, std::nullopt, -1);
  }
  return mirrored;
}

}  // namespace

Tensor TransposedConvolution(const Operands& inputs,
                             const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  const Tensor& weight = *inputs[1];
  const std::optional<Tensor>& bias = inputs[2];
  ASSIGN_OR_RETURN(const int64_t groups, ReadGroups(attributes));
  ASSIGN_OR_RETURN(const auto size, attributes.Get<Shape>("output_size"));
  if (x.rank() != 2 + std::ssize(size) || weight.rank() != x.rank() ||
      weight.shape()[0] != x.shape()[1] || x.dtype() == DType::kBool) {
    return Invalid("cannot convolve a ", Describe(x), " with a transposed ",
                   Describe(weight));
  }
  RETURN_IF_ERROR(
      RequireType("bias", bias, x.dtype(), {weight.shape()[1] * groups}));
  const Shape taps(weight.shape().begin() + 2, weight.shape().end());
  ASSIGN_OR_RETURN(const Window window, ReadWindow(size, taps, attributes));

  if (std::optional<Attributes> mirrored = MirroredWindow(x, window)) {
    const Tensor filters = MirroredWeight(weight, groups);
    RETURN_IF_ERROR(filters.status());
    return Convolution({x, filters, bias}, mirrored->Set("groups", groups));
  }
  // Multiplying first spends no products on the gaps between strides.
  const Tensor patches =
      Contract({{SplitAxis(x, 1, groups), "ngc" + Positions(window)},
                {SplitAxis(weight, 0, groups), "gcf" + Taps(window)}},
               "ngf" + Positions(window) + Taps(window));
  const Tensor y = MergeAxes(Fold(patches, window), /*first=*/1);
  return bias ? y + AlongAxis(*bias, 1, x.rank()) : y;
}

Tensor ConvolutionWeightGradient(const Operands& inputs,
                                 const Attributes& attributes) {
  const Tensor& gradient = *inputs[0];
  const Tensor& x = *inputs[1];
  ASSIGN_OR_RETURN(const int64_t groups, ReadGroups(attributes));
  ASSIGN_OR_RETURN(const auto taps, attributes.Get<Shape>("window"));
  ASSIGN_OR_RETURN(Window window, ReadWindow(x.shape(), taps, attributes));
  if (x.rank() != 2 + std::ssize(taps) || gradient.rank() != x.rank()) {
    return Invalid("a ", Describe(gradient), " is no convolution of a ",
                   Describe(x));
  }
  // The output padding of a transposed convolution may leave room for more.
  for (size_t i = 0; i < window.size(); ++i) {
    const SymInt& positions = gradient.shape()[2 + i];
    if (!LessEqual(positions, window[i].output).always()) {
      return Invalid("a ", Describe(gradient), " has too many positions");
    }
    window[i].output = positions;
  }
  const Tensor patches = Unfold(x, window, Literal::Int(x.dtype(), 0));
  return MergeAxes(
      Contract({{SplitAxis(gradient, 1, groups), "ngf" + Positions(window)},
                {SplitAxis(patches, 1, groups),
                 "ngc" + Positions(window) + Taps(window)}},
               "gfc" + Taps(window)),
      /*first=*/0);
}

}  // namespace polyloom::ops
