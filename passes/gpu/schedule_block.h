#ifndef POLYLOOM_PASSES_GPU_SCHEDULE_BLOCK_H_
#define POLYLOOM_PASSES_GPU_SCHEDULE_BLOCK_H_

#include "absl/status/statusor.h"
#include "passes/gpu/fragments.h"
#include "sdfg/ops/tasks.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// A kernel with a block for each of `tasks`, which are independent. It is the
// schedule of all contractions on a GPU: products, convolutions and attention.
//
// Scratch that has rows (task_rows.h) stays in registers, as the instruction
// holds its results. The other operands of a product are staged in shared
// memory, ahead of their step if the product is in a loop. A matrix instruction
// rounds the factors to its type.
//
// Fails, and changes nothing but unused containers, for a task of another form.
absl::StatusOr<Node> ScheduleBlocks(Sdfg& sdfg, ops::Tasks tasks,
                                    const BlockShape& shape);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_SCHEDULE_BLOCK_H_
