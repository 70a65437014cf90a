#ifndef POLYLOOM_PASSES_ALGORITHMS_SCHEDULE_TASKS_H_
#define POLYLOOM_PASSES_ALGORITHMS_SCHEDULE_TASKS_H_

#include "absl/status/statusor.h"
#include "passes/options.h"
#include "sdfg/ops/tasks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Fails unless isl proves that no two tasks meet.
absl::Status CheckIndependence(const Sdfg& sdfg, const ops::Tasks& tasks);

// One kernel for independent `tasks`, in which each run of nests is scheduled
// as a program for one thread.
absl::StatusOr<Node> ScheduleTasks(Sdfg& sdfg, ops::Tasks tasks,
                                   Schedule threads,
                                   const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_SCHEDULE_TASKS_H_
