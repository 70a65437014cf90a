#ifndef POLYLOOM_PASSES_TRANSFORMS_CARRIED_SCALARS_H_
#define POLYLOOM_PASSES_TRANSFORMS_CARRIED_SCALARS_H_

#include "passes/float_mode.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Rewrites the scalars that tie the iterations of an innermost loop together,
// although they need not. `run` is plain control flow from the graph's body.
//
// - A temporary of a branch gets a value before the branch too.
// - A value from the iteration before is computed again.
// - The last match, and the place of a maximum or a minimum, become reductions
//   over the loop's iterator.
// - A strict maximum or minimum of floats becomes one of integers.
Body UntieCarriedScalars(Sdfg& sdfg, Body run, FloatMode float_mode);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_CARRIED_SCALARS_H_
