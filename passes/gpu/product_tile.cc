#include "passes/gpu/product_tile.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom::gpu {
namespace {

struct Outline {
  int64_t rows;
  int64_t columns;
  int64_t term_bytes;  // Of a step's row, or for plain tiles its terms.
  int64_t row_warps;
  int64_t column_warps;
};

constexpr Outline kPlainOutlines[] = {
    {128, 128, 8, 4, 2}, {128, 64, 8, 4, 2}, {64, 128, 8, 4, 2},
    {64, 64, 16, 4, 2},  {64, 32, 16, 4, 1}, {32, 64, 16, 2, 2},
    {32, 32, 16, 2, 1},  {16, 64, 16, 1, 2},
};
constexpr Outline kWarpOutlines[] = {
    {128, 128, 64, 2, 2}, {128, 128, 64, 2, 4}, {128, 64, 128, 2, 2},
    {64, 128, 128, 2, 2}, {64, 64, 128, 2, 2},  {64, 32, 128, 2, 2},
    {32, 64, 128, 2, 2},  {32, 32, 128, 2, 2},  {32, 32, 256, 2, 2},
    {16, 64, 256, 1, 4},  {16, 32, 256, 1, 2},
};
constexpr Outline kGroupOutlines[] = {
    {128, 256, 128, 8, 1}, {128, 128, 128, 8, 1}, {128, 64, 128, 8, 1},
    {64, 128, 128, 4, 1},  {64, 64, 128, 4, 1},   {64, 32, 128, 4, 1},
};

constexpr size_t kBestTiles = 3;
constexpr int64_t kMostRingSlots = 4;
// What a block needs beside its ring.
constexpr int64_t kSpareSharedBytes = 2048;
// Results beyond so many bytes a thread would leave no registers for plain
// operands, or for a thread's own copies.
constexpr int64_t kMostBytesOfResults = 256;
constexpr int64_t kRegisters = 65536;
constexpr int64_t kRegistersBesideResults = 64;
constexpr int64_t kMostParts = 64;
constexpr int64_t kFewestStepsOfPart = 2;

// For each multiprocessor.
constexpr double kSharedBytesPerCycle = 128;
constexpr double kL2BytesPerCycle = 32;
constexpr double kLoadLatency = 600;
// What the kernel that merges the parts costs before it moves any data.
constexpr double kLaunchCycles = 3000;

double Real(int64_t value) { return static_cast<double>(value); }

int64_t OperandBytes(const ProductSize& size, const BlockShape& block) {
  return block.instruction->is_matrix() ? ByteSize(*block.instruction->operand)
                                        : size.element_bytes;
}

int64_t SlotBytes(const ProductSize& size, const ProductTile& tile) {
  return (tile.rows + tile.columns) * tile.depth *
         OperandBytes(size, tile.block);
}

// Of one step of one block, if its multiprocessor has no other.
double BusyCycles(const ProductSize& size, const ProductTile& tile,
                  const GpuTarget& target) {
  const BlockShape& block = tile.block;
  const GpuInstruction& instruction = *block.instruction;
  const double words =
      instruction.is_matrix() ? 1 : std::max(Real(size.element_bytes) / 4, 1.0);
  const double arithmetic = Real(tile.rows * tile.columns * tile.depth) *
                            words /
                            (Real(target.float32_lanes) * instruction.speed);
  // Each warp, or each group, reads its own operands.
  const int64_t readers =
      block.row_warps / (instruction.is_of_group() ? kWarpsOfGroup : 1);
  const double reads =
      Real(((tile.rows * block.column_warps) + (tile.columns * readers)) *
           tile.depth * OperandBytes(size, block)) /
      kSharedBytesPerCycle;
  const double loads = Real(SlotBytes(size, tile)) / kL2BytesPerCycle;
  // Threads that copy do so in the place of arithmetic.
  if (block.uses_copy_engine) return std::max({arithmetic, reads, loads});
  return std::max(arithmetic, reads) + (reads / 2) + (loads / 2);
}

double Cycles(const ProductSize& size, const ProductTile& tile,
              const GpuTarget& target) {
  const double blocks = Real(size.batches) * Real(tile.parts) *
                        Real(CeilQuotient(size.rows, tile.rows)) *
                        Real(CeilQuotient(size.columns, tile.columns));
  const double queued = std::ceil(blocks / Real(target.multiprocessors));
  // Registers and shared memory bound the blocks that hide each other's waits.
  const int64_t registers = (tile.rows * tile.columns) +
                            (kRegistersBesideResults * tile.block.Threads());
  const int64_t resident = std::min(
      kRegisters / registers,
      target.SharedBytes() / (SlotBytes(size, tile) * tile.block.ring_slots));
  const double busy = BusyCycles(size, tile, target);
  const double step = std::max(
      queued * busy, std::ceil(queued / Real(std::max<int64_t>(resident, 1))) *
                         kLoadLatency / Real(tile.block.ring_slots - 1));
  const double steps = Real(CeilQuotient(size.depth, tile.depth * tile.parts));
  if (tile.parts == 1) return steps * step;

  const double partial_bytes = Real(size.batches) * Real(size.rows) *
                               Real(size.columns) * Real(tile.parts) *
                               Real(std::max<int64_t>(size.element_bytes, 4));
  return (steps * step) + kLaunchCycles +
         (2 * partial_bytes /
          (kL2BytesPerCycle * Real(target.multiprocessors)));
}

// One tile for each outline that fits, with its best number of parts.
std::vector<ProductTile> TilesOf(const GpuInstruction& instruction,
                                 const ProductSize& size,
                                 const GpuTarget& target) {
  using Outlines = absl::Span<const Outline>;
  std::vector<ProductTile> tiles;
  for (const Outline& outline :
       instruction.is_of_group() ? Outlines(kGroupOutlines)
       : instruction.is_matrix() ? Outlines(kWarpOutlines)
                                 : Outlines(kPlainOutlines)) {
    ProductTile tile = {{&instruction, outline.row_warps, outline.column_warps},
                        outline.rows,
                        outline.columns,
                        outline.term_bytes};
    if (instruction.is_matrix()) {
      tile.depth /= ByteSize(*instruction.operand);
      const int64_t room = instruction.is_specific
                               ? target.SharedBytes()
                               : target.PortableSharedBytes();
      tile.block.ring_slots = std::min(
          (room - kSpareSharedBytes) / SlotBytes(size, tile), kMostRingSlots);
      tile.block.uses_copy_engine = instruction.is_of_group() &&
                                    size.suits_copy_engine &&
                                    size.depth > tile.depth;
    }
    const bool has_room = tile.rows * tile.columns * size.element_bytes <=
                              kMostBytesOfResults * tile.block.Threads() ||
                          (instruction.is_matrix() && size.suits_copy_engine);
    if (!has_room) continue;
    ProductTile best = tile;
    // Beside a loader, a wide tile has no registers left to tell parts apart.
    const bool may_split =
        size.may_split && !(tile.block.uses_copy_engine && tile.columns > 128);
    const int64_t most_parts =
        std::min(size.depth / (tile.depth * kFewestStepsOfPart),
                 may_split ? kMostParts : 1);
    while (++tile.parts <= most_parts) {
      if (Cycles(size, tile, target) < Cycles(size, best, target)) best = tile;
    }
    tiles.push_back(best);
  }
  return tiles;
}

}  // namespace

std::string ProductTile::ToString() const {
  return absl::StrCat(block.instruction->name, " ", rows, "x", columns, "x",
                      depth, " on ", block.row_warps * block.column_warps,
                      " warps, ", block.ring_slots, " slots",
                      block.uses_copy_engine ? " by TMA" : "",
                      parts > 1 ? absl::StrCat(", ", parts, " parts") : "");
}

RankedTiles RankProductTiles(const ProductSize& size, const GpuTarget& target) {
  const auto cycles = [&](const ProductTile& tile) {
    return Cycles(size, tile, target);
  };
  RankedTiles ranked = {std::ranges::min(
      TilesOf(GpuInstructions().front(), size, target), {}, cycles)};
  std::vector<ProductTile> tiles;
  for (const GpuInstruction& instruction : GpuInstructions().subspan(1)) {
    if (instruction.operand != size.operand || !instruction.RunsOn(target)) {
      continue;
    }
    std::ranges::copy(TilesOf(instruction, size, target),
                      std::back_inserter(tiles));
  }
  std::ranges::stable_sort(tiles, {}, cycles);
  for (const ProductTile& tile : tiles) {
    const auto is_alike = [&](const ProductTile& other) {
      return other.block.instruction == tile.block.instruction;
    };
    if (ranked.others.size() < kBestTiles ||
        std::ranges::none_of(ranked.others, is_alike)) {
      ranked.others.push_back(tile);
    }
  }
  return ranked;
}

}  // namespace polyloom::gpu
