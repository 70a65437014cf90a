#include "passes/contraction/tile_sizes.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom {
namespace {

constexpr double kCyclesPerLoad = 0.5;
constexpr double kCyclesPerVectorFromL2 = 1.5;

// Each row takes a general-purpose register for its address.
constexpr int64_t kMaxRows = 8;
constexpr int64_t kMaxVectors = 8;

// The time that one step of the terms takes on a tile of `rows` x `vectors`.
double CyclesPerStep(const ReductionShape& shape, const Instruction& step,
                     const Target& target, int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0) return 0;
  const auto results = static_cast<double>(rows * vectors);
  const auto loads = static_cast<double>(
      vectors + (shape.is_contraction ? rows : rows * vectors));
  // Rows that are read as vectors should stay in the L1 cache.
  const bool streams_rows =
      step.k > 1 &&
      (rows + vectors) * shape.depth * ByteSize(shape.dtype) > target.l1_bytes;
  const double streaming =
      static_cast<double>(vectors + (streams_rows ? rows : 0)) *
      kCyclesPerVectorFromL2;
  const double bottleneck = std::max(
      {step.latency, results * step.cycles, loads * kCyclesPerLoad, streaming});
  // What overlaps in principle never does so fully.
  return bottleneck + 0.05 * (loads * kCyclesPerLoad + streaming);
}

TileSizes Rated(const ReductionShape& shape, const Instruction& step,
                const Target& target, int64_t rows, int64_t vectors) {
  const auto panel = [&](int64_t width) {
    const int64_t full_tiles = shape.rows / rows;
    return static_cast<double>(full_tiles) *
               CyclesPerStep(shape, step, target, rows, width) +
           CyclesPerStep(shape, step, target, shape.rows % rows, width);
  };
  const int64_t all_vectors = CeilQuotient(shape.columns, step.n);
  const int64_t full_panels = all_vectors / vectors;
  const double steps = (static_cast<double>(full_panels) * panel(vectors) +
                        panel(all_vectors % vectors)) *
                       static_cast<double>(CeilQuotient(shape.depth, step.k));
  const double merges = step.result_cycles * static_cast<double>(shape.rows) *
                        static_cast<double>(shape.columns);
  return {rows, vectors, step,
          (steps + merges) * static_cast<double>(shape.batches)};
}

// Half of the registers hold results, and the others their operands.
std::vector<TileSizes> RankMatrixTiles(const ReductionShape& shape,
                                       const Instruction& step) {
  std::vector<TileSizes> tiles;
  for (const int64_t down : {1, 2}) {
    for (const int64_t across : {1, 2}) {
      const auto count = static_cast<double>(
          shape.batches * CeilQuotient(shape.rows, down * step.m) *
          CeilQuotient(shape.columns, across * step.n));
      // A load from the L2 cache takes about as long as a product.
      const auto busiest =
          static_cast<double>(std::max(down * across, down + across));
      const double cycles =
          std::max(step.latency, busiest * step.cycles) *
              static_cast<double>(CeilQuotient(shape.depth, step.k)) +
          step.result_cycles *
              static_cast<double>(down * step.m * across * step.n);
      tiles.push_back({down * step.m, across, step, count * cycles});
    }
  }
  std::ranges::stable_sort(tiles, {}, &TileSizes::cycles);
  return tiles;
}

}  // namespace

std::string TileSizes::Name() const { return absl::StrCat(rows, "x", vectors); }

std::vector<TileSizes> RankTileSizes(const ReductionShape& shape,
                                     const Instruction& instruction,
                                     const Target& target) {
  if (instruction.is_matrix()) return RankMatrixTiles(shape, instruction);
  std::vector<TileSizes> tiles;
  for (int64_t vectors = 1; vectors <= kMaxVectors; ++vectors) {
    // Beside the results: the column values that rows share, and one of a row.
    const int64_t spare =
        target.vector_registers -
        (vectors + 1) * shape.column_operands * instruction.registers -
        (instruction.registers - 1);
    TileSizes best = Rated(shape, instruction, target, 1, vectors);
    for (int64_t rows = 2; rows <= std::min(kMaxRows, spare / vectors);
         rows += shape.rows_vary ? 2 : 1) {
      const TileSizes tile = Rated(shape, instruction, target, rows, vectors);
      if (tile.cycles < best.cycles) best = tile;
    }
    tiles.push_back(best);
  }
  std::ranges::stable_sort(tiles, {}, &TileSizes::cycles);
  return tiles;
}

TileSizes ChooseTileSizes(const ReductionShape& shape, const Target& target) {
  return RankTileSizes(shape,
                       InstructionsOf(target, shape.dtype, shape.term).front(),
                       target)
      .front();
}

}  // namespace polyloom
