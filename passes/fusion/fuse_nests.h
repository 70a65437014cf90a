#ifndef POLYLOOM_PASSES_FUSION_FUSE_NESTS_H_
#define POLYLOOM_PASSES_FUSION_FUSE_NESTS_H_

#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules the nests that have no schedule yet. Each fusion group becomes one
// kernel with parallel loops outside and vectors inside, and what only the
// group uses shrinks to locals.
void FuseNests(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FUSION_FUSE_NESTS_H_
