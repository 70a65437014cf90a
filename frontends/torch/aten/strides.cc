#include "frontends/torch/aten/strides.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <ranges>

#include "sdfg/builder/builder.h"

namespace polyloom::torch {
namespace {

Axes RowMajorOrder(const TensorMeta& meta) {
  Axes order(meta.shape.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// Whether each stride `relates` to the span of the axes after it in `order`.
template <typename Relation>
bool EachStride(const TensorMeta& meta, const Axes& order, Relation relates) {
  if (Typical(Product(meta.shape)) == 0) return true;
  SymInt span = 1;
  for (const int64_t axis : std::views::reverse(order)) {
    if (Typical(meta.shape[axis]) == 1) continue;
    if (!relates(Typical(meta.strides[axis]), Typical(span))) return false;
    span = span + (meta.shape[axis] - 1) * meta.strides[axis];
  }
  return true;
}

}  // namespace

SymInt Span(const Shape& shape, const Shape& strides) {
  SymInt span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    span = span + (shape[axis] - 1) * strides[axis];
  }
  return span;
}

TensorMeta RowMajorMeta(const Tensor& view) {
  const Memlet& memlet = view.element().memlet();
  const SymInt address =
      view.builder().sdfg()[memlet.container].Offset(memlet.subscripts);
  Indices point(view.rank(), 0);
  TensorMeta meta{.dtype = view.dtype(),
                  .shape = view.shape(),
                  .offset = Substitute(address, BindAxes(point))};
  for (SymInt& index : point) {
    index = 1;
    meta.strides.push_back(Substitute(address, BindAxes(point)) - meta.offset);
    index = 0;
  }
  return meta;
}

Axes MemoryOrder(const TensorMeta& meta) {
  Axes order = RowMajorOrder(meta);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) {
    return Typical(meta.strides[axis]);
  });
  return order;
}

bool IsContiguous(const TensorMeta& meta) {
  return EachStride(meta, RowMajorOrder(meta), std::equal_to());
}

bool IsChannelsLast(const TensorMeta& meta) {
  Axes order = RowMajorOrder(meta);
  if (order.size() != 4 && order.size() != 5) return false;
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return EachStride(meta, order, std::equal_to());
}

bool IsDense(const TensorMeta& meta) {
  return EachStride(meta, MemoryOrder(meta), std::equal_to());
}

bool MayOverlap(const TensorMeta& meta) {
  return !EachStride(meta, MemoryOrder(meta), std::greater_equal());
}

}  // namespace polyloom::torch
