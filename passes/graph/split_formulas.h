#ifndef POLYLOOM_PASSES_GRAPH_SPLIT_FORMULAS_H_
#define POLYLOOM_PASSES_GRAPH_SPLIT_FORMULAS_H_

#include "passes/float_mode.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Gives the parts of pointwise formulas that only constants decide, and that
// many points share, nests of their own, which are to be folded.
//
// In relaxed mode, a formula that scales integer sums also multiplies by
// reciprocals, where it divided by constants.
void HoistConstants(Sdfg& sdfg, FloatMode float_mode);

// A formula that reads several reductions is the epilogue of the last one only.
// Where it rounds another one to a narrow type, that becomes a nest of its own,
// so that the narrow values are stored and not the sums.
void SplitAtNarrowValues(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_SPLIT_FORMULAS_H_
