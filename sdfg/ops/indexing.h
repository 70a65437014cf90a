#ifndef POLYLOOM_SDFG_OPS_INDEXING_H_
#define POLYLOOM_SDFG_OPS_INDEXING_H_

// Operators whose subscripts are int64 data, in the notation of definitions.h.
// Where an index is out of range, a read gives zero and a write does nothing;
// CheckedIndex() makes that an error.

#include <cstddef>

#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::ops {

inline constexpr size_t kMostIndices = 16;

// "gather"(x, indices...; int axis) is NumPy's x[:, ..., i, j, ...], where the
// indices broadcast to one shape that replaces as many axes from `axis` on.
Tensor GatherSlices(const Operands& inputs, const Attributes& attributes);

// "gather_elements"(x, index; int axis) has the shape of `index`, which is no
// larger than `x` along the other axes: y[i, j] = x[i, index[i, j]] for axis 1.
Tensor GatherElements(const Operands& inputs, const Attributes& attributes);

// "sum_bags"(table [rows, d], index [n], begin [bags], end [bags], scale [n]?)
// y[b] is the sum of table[index[i]] * scale[i], from i = begin[b] up to
// end[b].
Tensor SumBags(const Operands& inputs, const Attributes& attributes);

// "scatter"(x, updates, indices...; int axis, string combiner?)
// "scatter_elements"(x, updates, index; int axis, string combiner?)
// A copy of `x` with `updates` in the places that the matching gather reads.
// They broadcast to its shape, and are stored or merged in row-major order.
Tensor ScatterSlices(const Operands& inputs, const Attributes& attributes);
Tensor ScatterElements(const Operands& inputs, const Attributes& attributes);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_INDEXING_H_
