#ifndef POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_
#define POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_

#include "passes/nest.h"
#include "passes/target.h"

namespace polyloom {

// Gives `nest` a reducing memlet if it has a form such as x = x + e, x = x - e,
// x = x * e, x = x < e ? e : x, or if (e < x) x = e, where e does not read x.
// The new nest computes the same bits, except that x = x + a + b becomes
// x += a + b in the innermost loop of a sum, unless `float_mode` is strict.
void RecognizeReduction(Nest& nest, FloatMode float_mode);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_
