#ifndef POLYLOOM_PASSES_CONTRACTION_TILE_REDUCTIONS_H_
#define POLYLOOM_PASSES_CONTRACTION_TILE_REDUCTIONS_H_

#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Gives register tiles to each reduction whose results lie side by side in
// vector lanes: contractions, depthwise convolutions, pooling and column sums.
// A pointwise nest that is the only reader of the results becomes the tile's
// epilogue, and a short one that only makes an operand its prologue. Constants
// are packed by new nests, which FoldConstants removes.
void TileReductions(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_TILE_REDUCTIONS_H_
