#ifndef POLYLOOM_PASSES_CPU_PARALLELIZE_MAPS_H_
#define POLYLOOM_PASSES_CPU_PARALLELIZE_MAPS_H_

#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules the top-level maps that isl cannot see into, such as gathers and
// sorts, on what a map itself promises: that its iterations are independent.
void ParallelizeMaps(Sdfg& sdfg, const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CPU_PARALLELIZE_MAPS_H_
