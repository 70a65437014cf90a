#include "sdfg/ops/dense_forms.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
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

// Whether `node` is an `op` of two float operands, into another container.
bool IsPlain(const Sdfg& sdfg, const LibraryNode& node, std::string_view op) {
  if (node.op != op || (node.inputs.size() > 2 && node.inputs[2])) return false;
  const View& output = node.outputs[0];
  const DType dtype = sdfg[output.memlet.container].dtype;
  return (dtype == DType::kFloat32 || dtype == DType::kFloat64) &&
         IsContiguous(sdfg, output) &&
         output.memlet.container != node.inputs[0]->memlet.container &&
         output.memlet.container != node.inputs[1]->memlet.container;
}

bool HasSmallCount(absl::Span<const SymInt> sizes) {
  const Interval count = Product(sizes).Bounds();
  return count.min > 0 && count.max <= std::numeric_limits<int32_t>::max();
}

}  // namespace

std::optional<DenseMatrices> AsDenseMatrices(const Sdfg& sdfg,
                                             const View& view) {
  const std::optional<Strided> strided = AsStrided(sdfg, view);
  if (!strided || view.shape.size() != 3) return std::nullopt;
  const Indices& strides = strided->strides;
  for (const int inner : {2, 1}) {
    const SymInt& line_stride = strides[3 - inner];
    if (strides[inner] == 1 && IsAtLeast(line_stride, view.shape[inner]) &&
        IsAtLeast(strides[0], 0)) {
      return DenseMatrices{view.memlet.container, strided->offset, strides[0],
                           line_stride, /*is_column_major=*/inner == 1};
    }
  }
  return std::nullopt;
}

bool IsContiguous(const Sdfg& sdfg, const View& view) {
  const std::optional<Strided> strided = AsStrided(sdfg, view);
  if (!strided || strided->offset != 0) return false;
  SymInt stride = 1;
  for (size_t i = view.shape.size(); i-- > 0;) {
    if (view.shape[i] != 1 && strided->strides[i] != stride) return false;
    stride = stride * view.shape[i];
  }
  return true;
}

std::optional<DenseMatmul> AsDenseMatmul(const Sdfg& sdfg,
                                         const LibraryNode& node) {
  if (!IsPlain(sdfg, node, "matmul")) return std::nullopt;
  const View& left = *node.inputs[0];
  const View& right = *node.inputs[1];
  const std::optional<DenseMatrices> a = AsDenseMatrices(sdfg, left);
  const std::optional<DenseMatrices> b = AsDenseMatrices(sdfg, right);
  if (!a || !b || left.shape[0] != right.shape[0] ||
      !IsAtLeast(left.shape[2], 1)) {
    return std::nullopt;
  }
  return DenseMatmul{.batch = left.shape[0],
                     .m = left.shape[1],
                     .n = right.shape[2],
                     .k = left.shape[2],
                     .a = *a,
                     .b = *b,
                     .c = node.outputs[0].memlet.container};
}

std::optional<DenseConvolution> AsDenseConvolution(const Sdfg& sdfg,
                                                   const LibraryNode& node) {
  if (!IsPlain(sdfg, node, "convolution")) return std::nullopt;
  const View& x = *node.inputs[0];
  const View& weight = *node.inputs[1];
  const View& y = node.outputs[0];
  const size_t rank = x.shape.size() - 2;
  const auto read = [&](std::string_view name, size_t count, int64_t absent) {
    return *node.attributes.GetOr(name, std::vector<int64_t>(count, absent));
  };
  DenseConvolution dense = {
      .x = x,
      .weight = weight,
      .y = y,
      .stride = read("stride", rank, 1),
      .padding = read("padding", 2 * rank, 0),
      .dilation = read("dilation", rank, 1),
      .groups = *node.attributes.GetOr<int64_t>("groups", 1)};
  const auto padding = absl::MakeConstSpan(dense.padding);
  const auto is_small = [](const std::vector<int64_t>& numbers) {
    return std::ranges::max(numbers) <= std::numeric_limits<int16_t>::max();
  };
  if (padding.first(rank) != padding.last(rank) || !is_small(dense.stride) ||
      !is_small(dense.padding) || !is_small(dense.dilation) ||
      !IsContiguous(sdfg, x) || !IsContiguous(sdfg, weight) ||
      !HasSmallCount(weight.shape) ||
      !HasSmallCount(absl::MakeSpan(x.shape).subspan(1)) ||
      !HasSmallCount(absl::MakeSpan(y.shape).subspan(1))) {
    return std::nullopt;
  }
  dense.padding.resize(rank);
  return dense;
}

}  // namespace polyloom
