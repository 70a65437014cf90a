#ifndef POLYLOOM_PASSES_CPU_PARALLELIZE_MAPS_H_
#define POLYLOOM_PASSES_CPU_PARALLELIZE_MAPS_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules the top-level maps that isl cannot see into, such as gathers and
// sorts, on what a map itself promises: that its iterations are independent.
void ParallelizeMaps(Sdfg& sdfg);

// Lets the threads of each long parallel map at the top level take work from
// one another. Cores differ in speed, by design or by what else runs on them.
void BalanceKernels(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CPU_PARALLELIZE_MAPS_H_
