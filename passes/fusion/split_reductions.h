#ifndef POLYLOOM_PASSES_FUSION_SPLIT_REDUCTIONS_H_
#define POLYLOOM_PASSES_FUSION_SPLIT_REDUCTIONS_H_

#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules the long reductions, other than products, that may have too few
// results to keep threads busy. Threads then reduce blocks of terms, and the
// blocks' results are merged in order, so the number of threads does not show.
// Where that depends on the sizes, a branch keeps the plain version, fused with
// the nests around it.
void SplitLongReductions(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FUSION_SPLIT_REDUCTIONS_H_
