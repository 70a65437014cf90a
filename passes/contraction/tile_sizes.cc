#include "passes/contraction/tile_sizes.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom {
namespace {

// A core of the last ten years, in cycles.
constexpr double kArithmeticLatency = 4;
constexpr double kCyclesPerArithmetic = 0.5;
constexpr double kCyclesPerLoad = 0.5;
constexpr double kCyclesPerVectorFromL2 = 1.5;

// Each row takes a general-purpose register for its address.
constexpr int64_t kMaxRows = 8;
constexpr int64_t kMaxVectors = 8;
// So that a static partition is even on any number of threads.
constexpr int64_t kWantedTasks = 64;
constexpr int64_t kLeastTasks = 8;
// Each band of rows reads all weights again, which its arithmetic has to hide.
constexpr int64_t kBandRows = 96;
constexpr int64_t kLeastBandRows = 24;
constexpr int64_t kWeightsPerActivation = 4;

// The time that one term takes on a tile of `rows` x `vectors`.
double CyclesPerTerm(int64_t rows, int64_t vectors, bool is_contraction) {
  if (rows == 0 || vectors == 0) return 0;
  const auto results = static_cast<double>(rows * vectors);
  const auto loads =
      static_cast<double>(vectors + (is_contraction ? rows : rows * vectors));
  const double streaming =
      static_cast<double>(vectors) * kCyclesPerVectorFromL2;
  const double bottleneck =
      std::max({kArithmeticLatency, results * kCyclesPerArithmetic,
                loads * kCyclesPerLoad, streaming});
  // What overlaps in principle never does so fully.
  return bottleneck + 0.05 * (loads * kCyclesPerLoad + streaming);
}

double TotalCycles(const ReductionShape& shape, int64_t lanes, int64_t rows,
                   int64_t vectors) {
  const auto panel = [&](int64_t width) {
    const int64_t full_tiles = shape.rows / rows;
    return static_cast<double>(full_tiles) *
               CyclesPerTerm(rows, width, shape.is_contraction) +
           CyclesPerTerm(shape.rows % rows, width, shape.is_contraction);
  };
  const int64_t full_panels = shape.columns / (vectors * lanes);
  const int64_t rest = shape.columns % (vectors * lanes);
  const int64_t rest_vectors =
      rest / lanes + std::popcount(static_cast<uint64_t>(rest % lanes));
  // Results that do not fit the registers go through memory.
  const double spill_factor = rest_vectors > vectors ? 3 : 1;
  return static_cast<double>(full_panels) * panel(vectors) +
         spill_factor * panel(rest_vectors);
}

int64_t BandRows(const ReductionShape& shape, const TileSizes& tile) {
  // A power of two, so that the bands of layers of other heights line up.
  const int64_t bands =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(
          std::max(shape.rows / kBandRows,
                   std::min<int64_t>(2, shape.rows / kLeastBandRows)))));
  const int64_t tasks =
      bands * shape.batches * CeilQuotient(shape.columns, tile.columns);
  const int64_t activations = shape.rows * (shape.depth + shape.columns);
  if (!shape.has_weights || bands < 2 || tasks < kLeastTasks ||
      shape.depth * shape.columns > kWeightsPerActivation * activations) {
    return 0;
  }
  return CeilQuotient(CeilQuotient(shape.rows, tile.rows), bands) * tile.rows;
}

int64_t PanelsPerBlock(const ReductionShape& shape, const TileSizes& tile,
                       const Target& target) {
  const int64_t panels = CeilQuotient(shape.columns, tile.columns);
  const int64_t panel_bytes =
      std::max<int64_t>(1, shape.depth) * tile.columns * ByteSize(shape.dtype);
  const int64_t row_tasks = std::max<int64_t>(
      1, shape.batches *
             CeilQuotient(shape.rows, std::max(tile.band_rows, tile.rows)));
  const int64_t rows = tile.band_rows > 0 ? tile.band_rows : shape.rows;
  // The next block arrives beside this one. The first arrives late, so blocks
  // are smaller where the rows stay in the cache too.
  const bool rows_fit =
      rows * shape.depth * ByteSize(shape.dtype) <= target.l2_bytes / 2;
  const int64_t that_fit =
      std::max<int64_t>(1, target.l2_bytes / (rows_fit ? 8 : 4) / panel_bytes);
  const int64_t blocks = std::max(CeilQuotient(panels, that_fit),
                                  CeilQuotient(kWantedTasks, row_tasks));
  return std::max<int64_t>(1, CeilQuotient(panels, blocks));
}

}  // namespace

std::string TileSizes::Name() const { return absl::StrCat(rows, "x", vectors); }

int64_t MostTileRows(int64_t vectors, const Target& target) {
  // Beside the results: the column values that rows share, and one of a row.
  return std::min(kMaxRows, (target.vector_registers - vectors - 1) / vectors);
}

std::vector<TileSizes> RankTileSizes(const ReductionShape& shape,
                                     const Target& target) {
  const int64_t lanes = target.Lanes(shape.dtype);
  const auto cycles = [&](const TileSizes& tile) {
    return TotalCycles(shape, lanes, tile.rows, tile.vectors);
  };
  std::vector<TileSizes> tiles;
  for (int64_t vectors = 1; vectors <= kMaxVectors; ++vectors) {
    TileSizes best{1, vectors, vectors * lanes};
    for (int64_t rows = 2; rows <= MostTileRows(vectors, target); ++rows) {
      const TileSizes tile{rows, vectors, best.columns};
      if (cycles(tile) < cycles(best)) best = tile;
    }
    best.band_rows = BandRows(shape, best);
    best.block_columns = best.columns * PanelsPerBlock(shape, best, target);
    tiles.push_back(best);
  }
  std::ranges::stable_sort(tiles, {}, cycles);
  return tiles;
}

TileSizes ChooseTileSizes(const ReductionShape& shape, const Target& target) {
  return RankTileSizes(shape, target).front();
}

double ReductionCycles(const ReductionShape& shape, const Target& target) {
  const TileSizes tile = ChooseTileSizes(shape, target);
  return TotalCycles(shape, target.Lanes(shape.dtype), tile.rows,
                     tile.vectors) *
         static_cast<double>(shape.batches) * static_cast<double>(shape.depth);
}

}  // namespace polyloom
