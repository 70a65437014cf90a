#ifndef POLYLOOM_PASSES_GPU_HELD_SCRATCH_H_
#define POLYLOOM_PASSES_GPU_HELD_SCRATCH_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "passes/gpu/fragments.h"
#include "passes/gpu/task_rows.h"

namespace polyloom::gpu {

// `place < extent`, as conditions without a minimum or maximum, for a `place`
// that is not negative.
Predicate Below(const SymInt& place, const SymInt& extent);

// A thread's share of the points of a row dimension, and perhaps of a column
// dimension.
struct Share {
  Share(const Fragments& fragments, Dimension row,
        std::optional<Dimension> column);

  // `body` for all slots. Neighbouring columns are a vector if `is_wide`.
  Body Over(Body body, bool is_wide = false) const;
  // A new matrix with a register for each slot, at the present one.
  Memlet AddRegisters(Fragments& fragments, ContainerId like,
                      std::string_view suffix, DType dtype) const;

  Dimension row;
  std::optional<Dimension> column;
  Dimension row_slot;
  Dimension run;   // Of neighbouring columns.
  Dimension lane;  // In that run.
  SymInt column_slot;
  Bindings point;
  // Whether the point's row, and its column, are more than padding.
  Predicate has_row;
  Predicate has_column;
};

// The scratch of a task, as locals of its block: in registers if it has rows,
// and else in shared memory.
class HeldScratch {
 public:
  HeldScratch(Fragments& fragments, TaskRows rows,
              std::vector<ContainerId> scratch)
      : fragments_(fragments),
        rows_(std::move(rows)),
        scratch_(std::move(scratch)) {}

  const TaskRows& rows() const { return rows_; }
  bool HasRows(const Scalar& value) const;

  // `node` on the locals.
  Node Redirected(Node node);
  // The same at a thread's point of `share`. Other memory is touched only where
  // that is no padding.
  Tasklet AtPoint(const Tasklet& tasklet, const Share& share);
  Scalar AtPoint(const Scalar& value, const Share& share);
  Memlet AtPoint(const Memlet& memlet, const Share& share);

  // Whether each thread has had all that it touched.
  const absl::Status& status() const { return status_; }

 private:
  ContainerId LocalOf(ContainerId id);
  std::optional<size_t> ColumnAxisOf(ContainerId id) const;

  Fragments& fragments_;
  const TaskRows rows_;
  const std::vector<ContainerId> scratch_;
  absl::flat_hash_map<ContainerId, ContainerId> locals_;
  absl::Status status_;
};

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_HELD_SCRATCH_H_
