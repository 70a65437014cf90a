#include "targets/gpu_instructions.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/log/check.h"

namespace polyloom {
namespace {

using enum DType;
using enum Schedule;

// All tensor cores hold 16x8 results alike.
constexpr Deal kRows = {.turns = 2, .lanes = 8};
constexpr Deal kColumns = {.lanes = 4, .run = 2};

// clang-format off
constexpr GpuInstruction kInstructions[] = {
    // A lane reads each operand as one vector, and a warp as one transaction.
    {"fma",      kUnrolled,    std::nullopt, 1,  {1, 4, 4}, {1, 8, 4}, 1,  0,  false},
    {"mma.sync", kMatrix,      kFloat16,     16, kRows,     kColumns,  10, 80, false, "f16"},
    {"mma.sync", kMatrix,      kBfloat16,    16, kRows,     kColumns,  10, 80, false, "bf16"},
    {"mma.sync", kMatrix,      kFloat32,     8,  kRows,     kColumns,  5,  80, false, "tf32"},
    {"mma.sync", kMatrix,      kInt8,        32, kRows,     kColumns,  20, 80, false, "s8"},
    {"wgmma",    kGroupMatrix, kFloat16,     16, kRows,     kColumns,  16, 90, true,  "f16"},
    {"wgmma",    kGroupMatrix, kBfloat16,    16, kRows,     kColumns,  16, 90, true,  "bf16"},
};
// clang-format on

}  // namespace

SymInt Deal::Position(const SymInt& slot, const SymInt& lane,
                      const SymInt& warp, int64_t warps) const {
  const SymInt turn = (FloorDiv(slot, slots()) * warps + warp) * turns +
                      Mod(FloorDiv(slot, run), turns);
  return (turn * lanes + lane) * run + Mod(slot, run);
}

SymInt Deal::Lane(const SymInt& position) const {
  return Mod(FloorDiv(position, run), lanes);
}

SymInt Deal::Slot(const SymInt& position) const {
  return FloorDiv(position, lanes * run) * run + Mod(position, run);
}

absl::Span<const GpuInstruction> GpuInstructions() { return kInstructions; }

const GpuInstruction& GpuInstructionOf(Schedule schedule, DType operand) {
  const auto* found =
      std::ranges::find_if(kInstructions, [&](const GpuInstruction& row) {
        return row.schedule == schedule && row.operand == operand;
      });
  CHECK(found != std::end(kInstructions)) << Name(operand);
  return *found;
}

}  // namespace polyloom
