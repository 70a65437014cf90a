#ifndef POLYLOOM_PASSES_ANALYSIS_BOUNDS_H_
#define POLYLOOM_PASSES_ANALYSIS_BOUNDS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "sdfg/node.h"

namespace polyloom {

// A term without its coefficient.
SymInt ProductOf(const Term& term);
// Whether a term is quasi-affine if the operands of its atom are.
bool IsAffineOperation(const Term& term);
bool UsesAny(const SymInt& value, absl::Span<const Dimension> dimensions);

// Whether `value` is a sum of constant multiples of the iterators, and of their
// minima, maxima, quotients and remainders by constants.
bool IsQuasiAffine(const SymInt& value, absl::Span<const Dimension> dimensions);

// Bounds of a quasi-affine `value` over all points of `dimensions`, free of
// their iterators. The bounds of a dimension may use those before it.
SymInt LowerBound(const SymInt& value, absl::Span<const Dimension> dimensions);
SymInt UpperBound(const SymInt& value, absl::Span<const Dimension> dimensions);

// How many values lie between those bounds at typical sizes; at least one.
int64_t TypicalSpan(const SymInt& value,
                    absl::Span<const Dimension> dimensions);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_BOUNDS_H_
