#ifndef POLYLOOM_PASSES_SCHEDULE_OPTIMIZE_LOOPS_H_
#define POLYLOOM_PASSES_SCHEDULE_OPTIMIZE_LOOPS_H_

#include "passes/schedule/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Reorders, tiles, parallelizes and vectorizes each run of top-level loops,
// branches and tasklets. Unlike maps, these promise no independence: all that
// is done to them rests on isl's dependences. A run that isl cannot handle
// within its quota stays as it is, and `options.refused` is told why.
void OptimizeLoops(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_SCHEDULE_OPTIMIZE_LOOPS_H_
