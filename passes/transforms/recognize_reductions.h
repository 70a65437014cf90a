#ifndef POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_
#define POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_

#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"

namespace polyloom {

// Gives each nest a reducing memlet if it has a form such as x = x + e,
// x = x - e, x = x * e, x = x < e ? e : x, or if (e < x) x = e, where e does
// not read x. The new nest computes the same bits, except that x = x + a + b
// becomes x += a + b in the innermost loop of a sum, unless `float_mode` is
// strict.
//
// In the last form, x is then always stored. The result has the containers in
// which a caller could tell that: see StoreOnlyChanges().
std::vector<ContainerId> RecognizeReductions(const Sdfg& sdfg,
                                             std::vector<Nest>& nests,
                                             FloatMode float_mode);

// Makes each minimum and maximum into one of `containers` store only where it
// changes the element. It is for code that has its final schedule.
void StoreOnlyChanges(absl::Span<const ContainerId> containers, Body& body);

// Whether nothing outside the graph can tell if an element of a container is
// stored again with the value that it has. The caller's arrays may be
// read-only, or belong to other threads in part; its scalars are copies.
bool MayStoreAgain(const Container& container);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_
