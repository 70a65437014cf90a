#ifndef POLYLOOM_PASSES_GPU_TASK_ROWS_H_
#define POLYLOOM_PASSES_GPU_TASK_ROWS_H_

// A task that a block runs has *rows*: an axis that all its products keep, as
// the queries of an attention. No value passes from one row to another.

#include <cstddef>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "passes/analysis/nest.h"
#include "sdfg/ops/tasks.h"

namespace polyloom::gpu {

// Rewrites a task's body into nests, one level of loops and lets of data. A
// product that is only added to a running sum accumulates there instead.
void NormalizeTask(ops::Tasks& tasks);

bool IsProduct(const Nest& nest);

class TaskRows {
 public:
  // Fails if the task has no rows.
  static absl::StatusOr<TaskRows> Of(const ops::Tasks& tasks);

  // Nothing for a container that has no rows, or is no scratch.
  std::optional<size_t> AxisOf(ContainerId id) const;
  // Nothing for a nest that touches no such container. For one that takes just
  // the first row, a dimension of that point.
  std::optional<Dimension> RowOf(const Nest& nest) const;

 private:
  absl::flat_hash_map<ContainerId, size_t> axes_;
};

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_TASK_ROWS_H_
