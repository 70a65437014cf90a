#include "sdfg/ops/dense_forms.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"

namespace polyloom {
namespace {

struct Strided {
  SymInt offset;
  Indices strides;
};

std::optional<Strided> AsStrided(const Sdfg& sdfg, const View& view) {
  if (!view.memlet.predicate.always()) return std::nullopt;
  const SymInt position =
      sdfg[view.memlet.container].Offset(view.memlet.subscripts);
  const Indices axes = AxesOf(view.shape);
  Indices point(axes.size(), 0);
  Strided strided = {.offset = Substitute(position, BindAxes(point))};
  SymInt linear = strided.offset;
  for (size_t i = 0; i < axes.size(); ++i) {
    point[i] = 1;
    strided.strides.push_back(Substitute(position, BindAxes(point)) -
                              strided.offset);
    point[i] = 0;
    linear = linear + strided.strides[i] * axes[i];
  }
  if (!linear.valid() || linear != position) return std::nullopt;
  return strided;
}

bool IsAtLeast(const SymInt& a, const SymInt& b) {
  return (a - b).Bounds().min >= 0;
}

// Whether `node` is an `op` of floats, into another container.
bool IsPlain(const Sdfg& sdfg, const LibraryNode& node, std::string_view op) {
  const ContainerId output = node.outputs[0].memlet.container;
  return node.op == op && IsFloat(sdfg[output].dtype) &&
         std::ranges::none_of(node.inputs, [&](const auto& input) {
           return input && input->memlet.container == output;
         });
}

// `order` is that of the result.
std::optional<DenseEpilogue> EpilogueOf(const Sdfg& sdfg,
                                        const LibraryNode& node,
                                        const std::vector<int>& order = {}) {
  std::vector<std::optional<View>> inputs = node.inputs;
  inputs.resize(4);
  DenseEpilogue epilogue;
  if (const std::optional<View>& bias = inputs[2]) {
    if (!IsContiguous(sdfg, *bias)) return std::nullopt;
    epilogue.bias = bias->memlet.container;
  }
  if (const std::optional<View>& residual = inputs[3]) {
    if (!IsContiguous(sdfg, *residual, order)) return std::nullopt;
    epilogue.residual = residual->memlet.container;
  }
  const std::string name =
      *node.attributes.GetOr<std::string>("activation", "");
  for (const Activation known : {Activation::kRelu, Activation::kGeluTanh}) {
    if (name == Name(known)) epilogue.activation = known;
  }
  return epilogue;
}

View AsBatchOfOne(View matrix, bool is_transposed) {
  if (is_transposed) std::swap(matrix.shape[0], matrix.shape[1]);
  matrix.shape.insert(matrix.shape.begin(), 1);
  const Indices axes = AxesOf(matrix.shape);
  matrix.memlet = Substitute(
      matrix.memlet, BindAxes(is_transposed ? Indices{axes[2], axes[1]}
                                            : Indices{axes[1], axes[2]}));
  return matrix;
}

bool HasSmallCount(absl::Span<const SymInt> sizes) {
  const Interval count = Product(sizes).Bounds();
  return count.min > 0 && count.max <= std::numeric_limits<int32_t>::max();
}

}  // namespace

std::string_view Name(Activation activation) {
  constexpr std::string_view kNames[] = {"none", "relu", "gelu_tanh"};
  return kNames[static_cast<size_t>(activation)];
}

std::optional<DenseMatrices> AsDenseMatrices(const Sdfg& sdfg,
                                             const View& view) {
  const std::optional<Strided> strided = AsStrided(sdfg, view);
  if (!strided || view.shape.size() != 3) return std::nullopt;
  const Indices& strides = strided->strides;
  for (const int inner : {2, 1}) {
    const SymInt& line_stride =
        view.shape[3 - inner] == 1 ? view.shape[inner] : strides[3 - inner];
    if (strides[inner] == 1 && IsAtLeast(line_stride, view.shape[inner]) &&
        IsAtLeast(strides[0], 0)) {
      return DenseMatrices{view.memlet.container, strided->offset, strides[0],
                           line_stride, /*is_column_major=*/inner == 1};
    }
  }
  return std::nullopt;
}

std::vector<int> ImageOrder(size_t rank, bool is_channels_last) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (is_channels_last) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return order;
}

bool IsContiguous(const Sdfg& sdfg, const View& view, std::vector<int> order) {
  const std::optional<Strided> strided = AsStrided(sdfg, view);
  if (!strided || strided->offset != 0) return false;
  if (order.empty()) order = ImageOrder(view.shape.size(), false);
  SymInt stride = 1;
  for (const int i : std::views::reverse(order)) {
    if (view.shape[i] != 1 && strided->strides[i] != stride) return false;
    stride = stride * view.shape[i];
  }
  return true;
}

std::optional<DenseMatmul> AsDenseMatmul(const Sdfg& sdfg,
                                         const LibraryNode& node) {
  const bool is_linear =
      (IsPlain(sdfg, node, "linear") || IsPlain(sdfg, node, "fused_linear")) &&
      node.inputs[0]->shape.size() == 2;
  if ((!is_linear && !IsPlain(sdfg, node, "matmul")) ||
      !IsContiguous(sdfg, node.outputs[0])) {
    return std::nullopt;
  }
  const View left =
      is_linear ? AsBatchOfOne(*node.inputs[0], false) : *node.inputs[0];
  const View right =
      is_linear ? AsBatchOfOne(*node.inputs[1], true) : *node.inputs[1];
  const std::optional<DenseMatrices> a = AsDenseMatrices(sdfg, left);
  const std::optional<DenseMatrices> b = AsDenseMatrices(sdfg, right);
  const std::optional<DenseEpilogue> epilogue = EpilogueOf(sdfg, node);
  if (!a || !b || !epilogue || left.shape[0] != right.shape[0] ||
      !IsAtLeast(left.shape[2], 1)) {
    return std::nullopt;
  }
  return DenseMatmul{.batch = left.shape[0],
                     .m = left.shape[1],
                     .n = right.shape[2],
                     .k = left.shape[2],
                     .a = *a,
                     .b = *b,
                     .c = node.outputs[0].memlet.container,
                     .epilogue = *epilogue};
}

std::optional<DenseConvolution> AsDenseConvolution(const Sdfg& sdfg,
                                                   const LibraryNode& node) {
  const bool is_fused = IsPlain(sdfg, node, "fused_convolution");
  if (!is_fused && !IsPlain(sdfg, node, "convolution")) return std::nullopt;
  const View& x = *node.inputs[0];
  const View& weight = *node.inputs[1];
  const View& y = node.outputs[0];
  const size_t rank = x.shape.size() - 2;
  const auto read = [&](std::string_view name, size_t count, int64_t absent) {
    return *node.attributes.GetOr(name, std::vector<int64_t>(count, absent));
  };
  const auto are_contiguous = [&](bool is_channels_last) {
    const std::vector<int> order = ImageOrder(rank + 2, is_channels_last);
    return IsContiguous(sdfg, x, order) && IsContiguous(sdfg, weight, order) &&
           IsContiguous(sdfg, y, order);
  };
  DenseConvolution dense = {
      .x = x,
      .weight = weight,
      .y = y,
      .stride = read("stride", rank, 1),
      .padding = read("padding", 2 * rank, 0),
      .dilation = read("dilation", rank, 1),
      .groups = *node.attributes.GetOr<int64_t>("groups", 1),
      .is_channels_last = !are_contiguous(false)};
  const auto padding = absl::MakeConstSpan(dense.padding);
  const auto is_small = [](const std::vector<int64_t>& numbers) {
    return std::ranges::max(numbers) <= std::numeric_limits<int16_t>::max();
  };
  if (padding.first(rank) != padding.last(rank) || !is_small(dense.stride) ||
      !is_small(dense.padding) || !is_small(dense.dilation) ||
      !are_contiguous(dense.is_channels_last) || !HasSmallCount(weight.shape) ||
      !HasSmallCount(absl::MakeSpan(x.shape).subspan(1)) ||
      !HasSmallCount(absl::MakeSpan(y.shape).subspan(1))) {
    return std::nullopt;
  }
  const std::optional<DenseEpilogue> epilogue =
      EpilogueOf(sdfg, node, ImageOrder(rank + 2, dense.is_channels_last));
  if (!epilogue || is_fused != epilogue->bias.has_value() ||
      is_fused != (epilogue->activation == Activation::kRelu)) {
    return std::nullopt;
  }
  dense.epilogue = *epilogue;
  dense.padding.resize(rank);
  return dense;
}

}  // namespace polyloom
