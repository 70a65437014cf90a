#include "passes/gpu/product_tile.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom::gpu {
namespace {

constexpr ProductTile kTiles[] = {
    {128, 128, 8, 8, 8}, {128, 64, 8, 8, 4}, {64, 128, 8, 4, 8},
    {64, 64, 16, 4, 4},  {64, 32, 16, 4, 4}, {32, 64, 16, 4, 4},
    {32, 32, 16, 4, 4},  {64, 16, 16, 4, 4}, {16, 64, 16, 4, 4},
};

constexpr ProductTile kMatrixTiles[] = {
    {128, 128, 32, 8, 8}, {128, 64, 64, 4, 8}, {64, 128, 64, 4, 8},
    {64, 64, 64, 4, 8},   {64, 32, 64, 4, 4},  {32, 64, 64, 2, 8},
    {32, 32, 64, 2, 4},   {64, 32, 128, 4, 4}, {32, 64, 128, 2, 8},
    {32, 32, 128, 2, 4},  {16, 32, 128, 2, 4}, {16, 64, 128, 2, 4},
};

// Results beyond this many bytes a thread would leave no registers for the
// operands.
constexpr int64_t kMostBytesOfResults = 256;
constexpr int64_t kMostParts = 64;
constexpr int64_t kFewestStepsOfPart = 2;

// The issue slots that an operand from shared memory takes.
constexpr double kSlotsPerOperand = 1.5;
constexpr double kGainOfMatrixInstruction = 12;
// For each multiprocessor, from the L2 cache.
constexpr double kBytesPerCycle = 32;
// A step is no shorter than the load that it overlaps.
constexpr double kLoadLatency = 600;
// What the kernel that merges the parts costs before it moves any data.
constexpr double kLaunchCycles = 3000;

double Cycles(const ProductSize& size, const ProductTile& tile,
              const GpuTarget& target) {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const double blocks = real(size.batches) * real(tile.parts) *
                        real(CeilQuotient(size.rows, tile.rows)) *
                        real(CeilQuotient(size.columns, tile.columns));
  const double queued = std::ceil(blocks / real(target.multiprocessors));
  const int64_t results = tile.thread_rows * tile.thread_columns;
  const double words = std::max(real(size.element_bytes) / 4, 1.0);

  const double slots =
      real(tile.depth) * words *
      (real(results) +
       kSlotsPerOperand * real(tile.thread_rows + tile.thread_columns)) /
      (tile.uses_matrix_instruction ? kGainOfMatrixInstruction : 1);
  const double staged =
      real((tile.rows + tile.columns) * tile.depth * size.element_bytes);
  const double busy =
      slots * real(tile.Threads()) / real(target.float32_lanes) +
      staged / kBytesPerCycle / 2;
  // Registers bound the blocks that hide each other's latency.
  const double resident =
      real(target.resident_threads / (results > 16 ? 4 : 2) / tile.Threads());
  const double step =
      std::max(queued * busy, std::ceil(queued / std::max(resident, 1.0)) *
                                  std::max(kLoadLatency, 2 * slots));
  const double steps = real(CeilQuotient(size.depth, tile.depth * tile.parts));
  if (tile.parts == 1) return steps * step;

  const double partial_bytes = real(size.batches) * real(size.rows) *
                               real(size.columns) * real(tile.parts) * 4 *
                               words;
  return steps * step + kLaunchCycles +
         2 * partial_bytes / (kBytesPerCycle * real(target.multiprocessors));
}

}  // namespace

ProductTile ChooseProductTile(const ProductSize& size, const GpuTarget& target,
                              bool may_split) {
  ProductTile best = kTiles[0];
  double fewest = std::numeric_limits<double>::infinity();
  using Tiles = absl::Span<const ProductTile>;
  for (ProductTile tile :
       size.suits_matrix_instruction ? Tiles(kMatrixTiles) : Tiles(kTiles)) {
    tile.uses_matrix_instruction = size.suits_matrix_instruction;
    if (tile.thread_rows * tile.thread_columns * size.element_bytes >
        kMostBytesOfResults) {
      continue;
    }
    const int64_t most_parts =
        std::clamp<int64_t>(size.depth / (tile.depth * kFewestStepsOfPart), 1,
                            may_split ? kMostParts : 1);
    for (; tile.parts <= most_parts; ++tile.parts) {
      const double cycles = Cycles(size, tile, target);
      if (cycles >= fewest) continue;
      fewest = cycles;
      best = tile;
    }
  }
  return best;
}

}  // namespace polyloom::gpu
