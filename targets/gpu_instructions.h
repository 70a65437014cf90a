#ifndef POLYLOOM_TARGETS_GPU_INSTRUCTIONS_H_
#define POLYLOOM_TARGETS_GPU_INSTRUCTIONS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "sdfg/dtype.h"
#include "sdfg/node.h"
#include "targets/gpu.h"

namespace polyloom {

// How one side of a tile of results is dealt out. Each of `lanes` takes a run
// of neighbours, `turns` times over; then the next warp follows. The number of
// a result among a thread's own is its *slot*.
struct Deal {
  int64_t turns = 1;
  int64_t lanes = 1;
  int64_t run = 1;

  int64_t size() const { return turns * lanes * run; }
  int64_t slots() const { return turns * run; }

  // Where a slot of a lane of one of `warps` lies along the side.
  SymInt Position(const SymInt& slot, const SymInt& lane,
                  const SymInt& warp = 0, int64_t warps = 1) const;
  // The inverse, for one warp.
  SymInt Lane(const SymInt& position) const;
  SymInt Slot(const SymInt& position) const;
};

// One step of a contraction, as a warp takes it. Lanes count along the columns
// first.
//
// A map of its `schedule` repeats it. The dimensions are a thread's slots along
// the rows, those along the columns, and the terms. The one tasklet is
//   sum[...] += wide(of_row[...]) * wide(of_column[...])
// The operands lie in swizzled memory, along the terms or, if they are halves,
// along their side. Halves of the rows may also lie in registers, as results
// do.
struct GpuInstruction {
  std::string_view name;
  Schedule schedule;
  // Any type and any semiring will do if there is none. Operands of float32 are
  // rounded to TF32.
  std::optional<DType> operand;
  int64_t terms;
  Deal rows;
  Deal columns;
  // Relative to the multiply-adds of float32 on the same GPU.
  double speed;
  int first_sm;
  // Whether later GPUs lack it, so that it takes code for sm_90a and its like.
  bool is_specific;
  // Of the operands' type, in PTX.
  std::string_view spelling;

  bool is_matrix() const { return operand.has_value(); }
  bool is_of_group() const { return schedule == Schedule::kGroupMatrix; }
  bool RunsOn(const GpuTarget& target) const {
    return is_specific ? target.sm == first_sm : target.sm >= first_sm;
  }
};

// The warps of an instruction of Schedule::kGroupMatrix, along its rows.
inline constexpr int64_t kWarpsOfGroup = 4;

// The first is the plain multiply-add.
absl::Span<const GpuInstruction> GpuInstructions();

// The one that a map of `schedule` repeats. It has to exist.
const GpuInstruction& GpuInstructionOf(Schedule schedule, DType operand);

}  // namespace polyloom

#endif  // POLYLOOM_TARGETS_GPU_INSTRUCTIONS_H_
