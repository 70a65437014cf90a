#ifndef POLYLOOM_PASSES_CONTRACTION_NARROW_WEIGHTS_H_
#define POLYLOOM_PASSES_CONTRACTION_NARROW_WEIGHTS_H_

#include "passes/contraction/contraction.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Where a constant operand is computed from less than it takes itself, as
// weights are from their codes and scales, lays out those parts in panels of
// columns, with two codes in a byte if they fit. The operand is then computed
// from the panels in each call. Returns the nests that fill them.
Body KeepWeightsNarrow(Sdfg& sdfg, Contraction& contraction,
                       const ScheduleOptions& options);

// Whether `value` is a whole number that both types of halves hold.
bool IsExactInHalves(const Sdfg& sdfg, const Scalar& value);

// `value` without the roundings of such numbers to halves.
Scalar WithoutIdleRounding(const Sdfg& sdfg, const Scalar& value);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_NARROW_WEIGHTS_H_
