#ifndef POLYLOOM_PASSES_ANALYSIS_INTEGER_RANGE_H_
#define POLYLOOM_PASSES_ANALYSIS_INTEGER_RANGE_H_

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Holds all values of an integer type.
Interval RangeOf(DType dtype);

// Holds all values that the integer `value` can have. It looks at the elements
// of constants.
Interval RangeOf(const Sdfg& sdfg, const Scalar& value);
// The same for any of `values`.
Interval RangeOfAll(const Sdfg& sdfg, absl::Span<const Scalar> values);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_INTEGER_RANGE_H_
