#ifndef POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_
#define POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_

#include <vector>

#include "passes/nest.h"
#include "passes/target.h"

namespace polyloom {

// Gives each nest a reducing memlet if it has a form such as x = x + e,
// x = x - e, x = x * e or x = x < e ? e : x, where e does not read x. So it
// does for if (e < x) x = e, where nobody can tell that x is then always
// stored. The new nest computes the same bits, except that x = x + a + b
// becomes x += a + b in the innermost loop of a sum, unless `float_mode` is
// strict.
void RecognizeReductions(const Sdfg& sdfg, std::vector<Nest>& nests,
                         FloatMode float_mode);

// Whether nothing outside the graph can tell if an element of a container is
// stored again with the value that it has. The caller's arrays may be
// read-only, or belong to other threads in part; its scalars are copies.
bool MayStoreAgain(const Container& container);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_RECOGNIZE_REDUCTIONS_H_
