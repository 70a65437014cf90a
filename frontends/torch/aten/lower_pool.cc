// Pools, and their gradients.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/window.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Attributes PoolWindow(const Arguments& a, size_t rank) {
  const Ints window = a.integers("kernel_size", rank);
  const Ints stride = a.integers("stride", rank);
  Attributes attributes = {
      {"window", window},
      {"stride", stride.empty() ? window : stride},
      {"padding", OnBothSides(a.integers("padding", rank))},
      {"ceil_mode", int64_t{a.flag("ceil_mode")}}};
  if (a.has("dilation"))
    attributes.Set("dilation", a.integers("dilation", rank));
  if (a.has("count_include_pad")) {
    attributes.Set("count_include_pad", int64_t{a.flag("count_include_pad")});
  }
  if (a.has("divisor_override")) {
    attributes.Set("divisor", a.integer("divisor_override"));
  }
  return attributes;
}

template <size_t kRank>
Tensor MaxPool(const Arguments& a) {
  return CallOne("max_pool", {a.self()}, PoolWindow(a, kRank));
}

template <size_t kRank>
Results MaxPoolWithIndices(const Arguments& a) {
  return Call("max_pool_with_indices", {a.self()}, PoolWindow(a, kRank));
}

template <size_t kRank>
Tensor AvgPool(const Arguments& a) {
  return CallOne("avg_pool", {a.self()}, PoolWindow(a, kRank));
}

template <size_t kRank>
Tensor AvgPoolBackward(const Arguments& a) {
  return CallOne("avg_pool_gradient", {a.tensor("grad_output"), a.self()},
                 PoolWindow(a, kRank));
}

template <size_t kRank>
Tensor AdaptiveAvgPool(const Arguments& a) {
  return CallOne("adaptive_avg_pool", {a.self()},
                 {{"output_size", a.integers("output_size", kRank)}});
}

template <size_t kRank>
Results AdaptiveMaxPool(const Arguments& a) {
  return Call("adaptive_max_pool", {a.self()},
              {{"output_size", a.integers("output_size", kRank)}});
}

absl::StatusOr<Shape> LastSizes(const Tensor& x, int rank) {
  if (x.rank() < rank) return Invalid("it has fewer than ", rank, " axes");
  return Shape(x.shape().end() - rank, x.shape().end());
}

template <int kRank>
Tensor AdaptiveAvgPoolBackward(const Arguments& a) {
  const Tensor gradient = a.tensor("grad_output");
  ASSIGN_OR_RETURN(const Shape sizes, LastSizes(gradient, kRank));
  const std::optional<Ints> outputs = StaticShape(sizes);
  if (!outputs) return Unsupported("the pooled size must be constant");
  return CallOne("adaptive_avg_pool_gradient", {gradient, a.self()},
                 {{"output_size", *outputs}});
}

// Zeros whose last axes are `size`, with `values` at the row-major `indices`.
Tensor Unpool(const Tensor& values, const Tensor& indices, const Shape& size,
              Attributes attributes) {
  const int rank = static_cast<int>(size.size());
  ASSIGN_OR_RETURN(const Shape pooled, LastSizes(values, rank));
  const auto with_last = [&](const Shape& last) {
    Shape shape(values.shape().begin(), values.shape().end() - rank);
    shape.insert(shape.end(), last.begin(), last.end());
    return shape;
  };
  const Shape rows = with_last({Product(pooled)});
  const Tensor y = CallOne(
      "scatter_elements",
      {Expand(ScalarLike(values, 0), with_last({Product(size)})),
       Reshape(values, rows),
       CheckedIndex(Reshape(indices, rows), Product(size), Negative::kRefused)},
      attributes.Set("axis", -1));
  return Reshape(y, with_last(size));
}

Tensor MaxUnpool(const Arguments& a) {
  return Unpool(a.self(), a.tensor("indices"), a.sizes("output_size"), {});
}

// The indices say all that a window would.
template <int kRank>
Tensor ScatterToMaxima(const Arguments& a) {
  ASSIGN_OR_RETURN(const Shape size, LastSizes(a.self(), kRank));
  return Unpool(a.tensor("grad_output"), a.tensor("indices"), size,
                {{"combiner", std::string("add")}});
}

// Where few windows cover an element, it asks each whether it was the maximum.
// Unlike a scatter, that runs in vectors and in any layout.
template <int kRank>
Tensor MaxPoolBackward(const Arguments& a) {
  const Tensor x = a.self();
  const Ints taps = a.integers("kernel_size", kRank);
  ASSIGN_OR_RETURN(const Shape size, LastSizes(x, kRank));
  ASSIGN_OR_RETURN(
      const ops::Window window,
      ops::ReadWindow(size, {taps.begin(), taps.end()}, PoolWindow(a, kRank)));
  Tensor gradient = a.tensor("grad_output");
  Tensor indices = a.tensor("indices");
  for (const ops::WindowAxis& axis : window) {
    if (axis.dilation > 1 || !LessEqual(axis.taps, 2 * axis.stride).always()) {
      return ScatterToMaxima<kRank>(a);
    }
    gradient = Unsqueeze(gradient, -1);
    indices = Unsqueeze(indices, -1);
  }
  const Tensor places =
      ops::Unfold(Reshape(Iota(x.builder(), {Product(size)}, 0), size), window,
                  Literal::Int(DType::kInt64, -1));
  return ops::Fold(Where(Equal(indices, places), gradient, 0), window);
}

}  // namespace

std::vector<Lowering> PoolLowerings() {
  constexpr std::string_view kMax =
      "Tensor self, int[] kernel_size, int[] stride=[], int[] padding=0, "
      "int[] dilation=1, bool ceil_mode=False";
  constexpr std::string_view kAvg =
      "Tensor self, int[] kernel_size, int[] stride=[], int[] padding=0, "
      "bool ceil_mode=False, bool count_include_pad=True, "
      "int? divisor_override=None";
  constexpr std::string_view kAdaptive = "Tensor self, int[] output_size";
  constexpr std::string_view kMaxBackward =
      "Tensor grad_output, Tensor self, int[] kernel_size, int[] stride, "
      "int[] padding, int[] dilation, bool ceil_mode, Tensor indices";
  constexpr std::string_view kUnpool =
      "Tensor grad_output, Tensor self, Tensor indices";
  constexpr std::string_view kAvgBackward =
      "Tensor grad_output, Tensor self, int[] kernel_size, int[] stride, "
      "int[] padding, bool ceil_mode, bool count_include_pad, "
      "int? divisor_override";
  constexpr std::string_view kBackward = "Tensor grad_output, Tensor self";
  return {
      {"max_pool1d", kMax, MaxPool<1>},
      {"max_pool2d", kMax, MaxPool<2>},
      {"max_pool3d", kMax, MaxPool<3>},
      {"max_pool1d_with_indices", kMax, MaxPoolWithIndices<1>},
      {"max_pool2d_with_indices", kMax, MaxPoolWithIndices<2>},
      {"max_pool3d_with_indices", kMax, MaxPoolWithIndices<3>},
      {"avg_pool1d", kAvg, AvgPool<1>},
      {"avg_pool2d", kAvg, AvgPool<2>},
      {"avg_pool3d", kAvg, AvgPool<3>},
      {"adaptive_avg_pool1d", kAdaptive, AdaptiveAvgPool<1>},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d", kAdaptive,
       AdaptiveAvgPool<2>},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d", kAdaptive,
       AdaptiveAvgPool<3>},
      {"adaptive_max_pool1d", kAdaptive, AdaptiveMaxPool<1>},
      {"adaptive_max_pool2d", kAdaptive, AdaptiveMaxPool<2>},
      {"adaptive_max_pool3d", kAdaptive, AdaptiveMaxPool<3>},
      {"max_unpool2d max_unpool3d",
       "Tensor self, Tensor indices, SymInt[] output_size, int[] stride=[], "
       "int[] padding=0",
       MaxUnpool},

      {"max_pool2d_with_indices_backward", kMaxBackward, MaxPoolBackward<2>},
      {"max_pool3d_with_indices_backward", kMaxBackward, MaxPoolBackward<3>},
      {"adaptive_max_pool2d_backward", kUnpool, ScatterToMaxima<2>},
      {"adaptive_max_pool3d_backward", kUnpool, ScatterToMaxima<3>},
      {"avg_pool2d_backward", kAvgBackward, AvgPoolBackward<2>},
      {"avg_pool3d_backward", kAvgBackward, AvgPoolBackward<3>},
      {"_adaptive_avg_pool2d_backward", kBackward, AdaptiveAvgPoolBackward<2>},
      {"_adaptive_avg_pool3d_backward", kBackward, AdaptiveAvgPoolBackward<3>},
  };
}

}  // namespace polyloom::torch
