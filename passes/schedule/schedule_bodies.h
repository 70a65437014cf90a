#ifndef POLYLOOM_PASSES_SCHEDULE_SCHEDULE_BODIES_H_
#define POLYLOOM_PASSES_SCHEDULE_SCHEDULE_BODIES_H_

#include "absl/status/status.h"
#include "passes/schedule/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules the nests inside loops and branches, such as the steps of a
// recurrent layer. Each body is a program of its own, for all threads.
absl::Status ScheduleBodies(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_SCHEDULE_SCHEDULE_BODIES_H_
