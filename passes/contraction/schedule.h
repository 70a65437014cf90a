#ifndef POLYLOOM_PASSES_CONTRACTION_SCHEDULE_H_
#define POLYLOOM_PASSES_CONTRACTION_SCHEDULE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/tiling.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules a whole layer, whose results only `ends.finish` ever stores. Nests
// that pack constants come first, and have no schedule: they are to be folded.
absl::StatusOr<Body> ScheduleContraction(Sdfg& sdfg, Contraction contraction,
                                         Ends ends,
                                         const ScheduleOptions& options);

// Schedules it for one thread, as an update of results that are in memory.
absl::StatusOr<Body> ScheduleContraction(Sdfg& sdfg,
                                         const Contraction& contraction,
                                         const TaskSizes& task,
                                         const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_SCHEDULE_H_
