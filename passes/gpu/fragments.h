#ifndef POLYLOOM_PASSES_GPU_FRAGMENTS_H_
#define POLYLOOM_PASSES_GPU_FRAGMENTS_H_

// How the threads of a block hold a matrix in their registers. It follows from
// the instruction that multiplies.

#include <cstdint>
#include <string_view>
#include <vector>

#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"
#include "targets/gpu_instructions.h"

namespace polyloom::gpu {

// All choices about a block, other than the sizes of its matrices.
struct BlockShape {
  const GpuInstruction* instruction = GpuInstructions().data();
  int64_t row_warps = 1;
  int64_t column_warps = 1;
  // The operands of so many steps of a loop fit into shared memory.
  int64_t ring_slots = 2;
  // Whether a further warp has the copy engine fill that ring.
  bool uses_copy_engine = false;

  int64_t Threads() const { return row_warps * column_warps * kWarpSize; }
};

class Fragments {
 public:
  // The rows or the columns, as a thread sees them.
  struct Side {
    Deal deal;
    int64_t warps;
    int64_t unit;  // Extents are padded to multiples of this.
    SymInt warp;
    SymInt lane;

    int64_t Padded(const SymInt& extent) const {
      return RoundUp(extent.Bounds().max, unit);
    }
    int64_t Slots(const SymInt& extent) const {
      return Padded(extent) / (warps * deal.lanes);
    }
    SymInt Position(const SymInt& slot) const {
      return deal.Position(slot, lane, warp, warps);
    }
  };

  Fragments(Sdfg& sdfg, const BlockShape& shape);

  Sdfg& sdfg() const { return sdfg_; }
  const BlockShape& shape() const { return shape_; }
  const GpuInstruction& instruction() const { return *shape_.instruction; }
  const Symbol& thread() const { return thread_.iterator; }
  const Side& rows() const { return rows_; }
  const Side& columns() const { return columns_; }

  // The thread that has the same rows, and this lane along the columns.
  SymInt Neighbour(const SymInt& lane) const {
    return thread() - columns_.lane + lane;
  }

  // The one whose number differs in `bit`, which is a power of two.
  SymInt Partner(int64_t bit) const {
    return thread() + (1 - Mod(FloorDiv(thread(), bit), 2) * 2) * bit;
  }

  // All threads run `body`, or only the first.
  Node InThreads(Body body) const;
  static Node InOneThread(Body body);

  // Each adds a local of the block, with a name after that of `like`.
  ContainerId AddShared(ContainerId like, std::string_view suffix, Shape shape,
                        DType dtype, Storage storage = Storage::kShared);
  // Returns the element `at` of a thread's own array of this `shape`.
  Memlet AddRegisters(ContainerId like, std::string_view suffix, Shape shape,
                      DType dtype, Indices at);
  const std::vector<ContainerId>& locals() const { return locals_; }

 private:
  Sdfg& sdfg_;
  BlockShape shape_;
  Dimension thread_;
  Side rows_;
  Side columns_;
  std::vector<ContainerId> locals_;
};

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_FRAGMENTS_H_
