#ifndef POLYLOOM_PASSES_TRANSFORMS_EXPAND_MATH_H_
#define POLYLOOM_PASSES_TRANSFORMS_EXPAND_MATH_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// In maps, replaces each exp of a float32 by arithmetic that runs in vector
// lanes. It is within 2 units in the last place, and exact on NaN, the
// infinities and zero.
void ExpandMath(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_EXPAND_MATH_H_
