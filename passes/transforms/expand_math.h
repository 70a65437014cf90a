#ifndef POLYLOOM_PASSES_TRANSFORMS_EXPAND_MATH_H_
#define POLYLOOM_PASSES_TRANSFORMS_EXPAND_MATH_H_

#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Whether `node` is a function of the C library on float32, other than cbrt.
bool HasExpansion(const Scalar& node);

// Tells of a function of the C library that vectors of `value` have to call,
// unless it `is_expanded` later.
void RemarkOnCalls(const Scalar& value, const SourceLocation& location,
                   bool is_expanded, const Remarks& remarks);

// In maps, replaces each of these by arithmetic that runs in vector lanes. erf
// and tanh are within 8 units in the last place, and the others within 4. All
// are exact on NaN, the infinities and both zeros.
void ExpandMath(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_EXPAND_MATH_H_
