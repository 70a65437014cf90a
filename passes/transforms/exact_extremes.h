#ifndef POLYLOOM_PASSES_TRANSFORMS_EXACT_EXTREMES_H_
#define POLYLOOM_PASSES_TRANSFORMS_EXACT_EXTREMES_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Rewrites each `if (best < term) best = term` on floats in an innermost loop,
// and each such minimum, as a reduction of integers, which any order may run.
// The result keeps every bit: a NaN is passed over, and of two zeros the first
// one counts. Adds what has to run `before` and `after` the loop.
void ReduceExtremesExactly(Sdfg& sdfg, Loop& loop, Body& before, Body& after);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_EXACT_EXTREMES_H_
