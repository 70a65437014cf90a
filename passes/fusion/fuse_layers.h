#ifndef POLYLOOM_PASSES_FUSION_FUSE_LAYERS_H_
#define POLYLOOM_PASSES_FUSION_FUSE_LAYERS_H_

#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Runs chains of layers depth first, where their results would not stay in the
// cache. A task takes a few rows of the last layer, and computes the rows that
// these need of the layers before it into locals. Rows that two tasks need are
// computed twice.
void FuseLayers(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FUSION_FUSE_LAYERS_H_
