#ifndef POLYLOOM_PASSES_GRAPH_HOIST_CONSTANTS_H_
#define POLYLOOM_PASSES_GRAPH_HOIST_CONSTANTS_H_

#include "passes/float_mode.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Gives the parts of pointwise formulas that only constants decide, and that
// many points share, nests of their own, which are to be folded.
//
// In relaxed mode, a formula that scales integer sums also multiplies by
// reciprocals, where it divided by constants.
void HoistConstants(Sdfg& sdfg, FloatMode float_mode);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_HOIST_CONSTANTS_H_
