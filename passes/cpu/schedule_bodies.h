#ifndef POLYLOOM_PASSES_CPU_SCHEDULE_BODIES_H_
#define POLYLOOM_PASSES_CPU_SCHEDULE_BODIES_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules the nests inside loops and branches, such as the steps of a
// recurrent layer. Each body is a program of its own, for all threads, and
// goes through `schedule`.
absl::Status ScheduleBodies(Sdfg& sdfg, const ScheduleOptions& options,
                            absl::FunctionRef<absl::Status(Sdfg&)> schedule);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CPU_SCHEDULE_BODIES_H_
