#ifndef POLYLOOM_PASSES_TRANSFORMS_REINDEX_H_
#define POLYLOOM_PASSES_TRANSFORMS_REINDEX_H_

// Changes of a nest's iterators that leave its points, and their order, alone.

#include <cstddef>

#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// In every top-level nest, splits each iterator i that a subscript divides by a
// constant c into i // c and i % c, so that the subscripts of a reshaped tensor
// become linear.
void SplitAtDivisions(Sdfg& sdfg);

// Merges `parts`, outermost first, into one dimension that takes the place of
// the last. All but the first have positive extents. Other nests that have the
// same parts get the same dimension.
Dimension Coalesce(Nest& nest, const Dimensions& parts);

// Merges each pair of neighbours in `loops` that all memlets walk through as if
// they were one loop, and updates `loops`. The inner one has a constant extent.
void CoalesceContiguous(const Sdfg& sdfg, Nest& nest, Dimensions& loops);
// Merges up to `most` of the last loops in that way, also if extents vary.
void CoalesceInnermost(const Sdfg& sdfg, Nest& nest, Dimensions& loops,
                       size_t most);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_REINDEX_H_
