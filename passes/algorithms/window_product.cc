#include "passes/algorithms/window_product.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/algorithms/winograd_bounds.h"
#include "passes/algorithms/winograd_matrices.h"
#include "passes/analysis/access_pattern.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/tile_sizes.h"

namespace polyloom {
namespace {

// A tile's results for all filters lie on the stack.
constexpr int64_t kMaxFilters = 4096;

// Weights are used once in a call, so they come from memory.
constexpr double kCyclesPerWeightByte = 0.2;
// Of the shorter of arithmetic and those loads, which overlap.
constexpr double kUnhiddenShare = 0.25;
// To compute a transformed vector, store it and load it again.
constexpr double kCyclesPerTransformed = 7;

// The kept and the reduced dimension whose sum `subscript` is, if no other
// subscript of `pixels` uses them.
std::optional<std::pair<Dimension, Dimension>> SlidingAxis(const Nest& nest,
                                                           Memlet pixels,
                                                           size_t axis) {
  const SymInt subscript = std::exchange(pixels.subscripts[axis], 0);
  for (const Dimension& position : nest.Kept()) {
    for (const Dimension& tap : nest.Reduced()) {
      if ((subscript - position.iterator - tap.iterator).AsConstant() &&
          position.end.AsConstant() && tap.end == kWinogradTaps &&
          !Uses(pixels, position) && !Uses(pixels, tap)) {
        return std::pair(position, tap);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

int64_t WindowProduct::TilesAlong(int axis, int64_t size) const {
  return Typical(CeilDiv(position[axis].end, size));
}

SymInt WindowProduct::Tiles(int64_t size) const {
  return image.end * TilesAlong(0, size) * TilesAlong(1, size);
}

std::optional<WindowProduct> MatchWindowProduct(const Sdfg& sdfg,
                                                const Nest& nest,
                                                const Target& target) {
  if (nest.tasklet.value.dtype() != DType::kFloat32) return std::nullopt;
  const std::optional<Contraction> contraction =
      IsSumOfProducts(nest) ? MatchProduct(sdfg, nest, target) : std::nullopt;
  if (!contraction) return std::nullopt;
  const Operands operands = contraction->FindOperands();
  if (operands.of_row.size() != 1 || operands.of_column.size() != 1 ||
      operands.of_row[0].op() != ScalarOp::kRead ||
      operands.of_column[0].op() != ScalarOp::kRead) {
    return std::nullopt;
  }
  WindowProduct product{.pixels = operands.of_row[0].memlet(),
                        .weights = operands.of_column[0].memlet(),
                        .filter = contraction->column};
  Dimensions images = contraction->rows;
  Dimensions channels = nest.Reduced();
  size_t axes = 0;
  for (size_t i = 0; i < product.pixels.subscripts.size(); ++i) {
    const auto sliding = SlidingAxis(nest, product.pixels, i);
    if (!sliding) continue;
    if (axes == 2 || std::erase(images, sliding->first) == 0) {
      return std::nullopt;
    }
    std::erase(channels, sliding->second);
    product.position[axes] = sliding->first;
    product.tap[axes++] = sliding->second;
  }
  Dimensions groups = nest.Kept();
  std::erase(groups, product.filter);
  for (const Dimension& row : contraction->rows) std::erase(groups, row);
  if (axes != 2 || channels.size() != 1 || images.size() > 1 ||
      groups.size() > 1 || !product.pixels.predicate.always()) {
    return std::nullopt;
  }
  product.channel = channels.front();
  if (!images.empty()) product.image = images.front();
  if (!groups.empty()) product.group = groups.front();
  const std::optional<std::vector<int64_t>> sizes =
      StaticShape({product.filter.end, product.channel.end, product.group.end});
  if (!sizes || sizes->front() > kMaxFilters ||
      sdfg[product.weights.container].role != Role::kConstant) {
    return std::nullopt;
  }
  return product;
}

double WindowProductCycles(const Sdfg& sdfg, const WindowProduct& product,
                           int64_t size, const Target& target) {
  const int64_t points =
      (size + kWinogradTaps - 1) * (size + kWinogradTaps - 1) +
      (size == 1 ? 0 : kWinogradBounds);
  const ReductionShape shape{.batches = points * Typical(product.group.end),
                             .rows = Typical(product.Tiles(size)),
                             .columns = Typical(product.filter.end),
                             .depth = Typical(product.channel.end),
                             .is_contraction = true};
  const double weights = static_cast<double>(
      shape.batches * shape.columns * shape.depth * ByteSize(shape.dtype));
  const auto [shorter, longer] = std::minmax(
      {ChooseTileSizes(shape, target).cycles, weights * kCyclesPerWeightByte});
  const double products = longer + kUnhiddenShare * shorter;
  if (size == 1) return products;

  const int64_t lanes = target.Lanes(shape.dtype);
  const auto vectors = [&](int64_t count, bool is_contiguous) {
    return is_contiguous ? count / lanes + count % lanes : count / 2;
  };
  const int64_t transformed =
      vectors(shape.columns, true) +
      vectors(shape.depth, Stride(sdfg, product.pixels, product.channel) == 1);
  return products + kCyclesPerTransformed *
                        static_cast<double>(shape.batches * shape.rows) *
                        static_cast<double>(transformed);
}

}  // namespace polyloom
