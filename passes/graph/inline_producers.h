#ifndef POLYLOOM_PASSES_GRAPH_INLINE_PRODUCERS_H_
#define POLYLOOM_PASSES_GRAPH_INLINE_PRODUCERS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Substitutes the formula of a pointwise nest for the reads of its result, so
// that the result is never stored. Copies and fills go into all their readers.
// Anything else goes into a sole reader, if that computes no element twice and
// is not a contraction.
void InlineProducers(Sdfg& sdfg, const Remarks& remarks = {});
// The same where each kernel has a cost of its own: a pointwise reader of up to
// `spare_points` may compute elements many times.
void InlineProducersAtACost(Sdfg& sdfg, int64_t spare_points,
                            const Remarks& remarks = {});

// Makes the readers of a float32 copy of halves read the halves. A product does
// so only if the target `multiplies` their type as it is.
void InlineWidenings(Sdfg& sdfg, absl::FunctionRef<bool(DType)> multiplies,
                     const Remarks& remarks = {});

// Whether its result is large, and much larger than the narrow values that it
// is made of.
bool WidensWeights(const Sdfg& sdfg, const Nest& producer);

// Makes reductions compute the weights that are widened from halves or codes,
// so that those are not folded into constants of a wider type.
void InlineNarrowWeights(Sdfg& sdfg, const Remarks& remarks = {});

// What `read` would give if `producer`, which covers its container, did not
// store it.
Scalar Recompute(const Nest& producer, const Memlet& read);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_INLINE_PRODUCERS_H_
