#ifndef POLYLOOM_SDFG_OPS_ROWS_H_
#define POLYLOOM_SDFG_OPS_ROWS_H_

// Operators that run along the rows of one axis, in the notation of
// definitions.h. Positions are int64.

#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::ops {

// "scan"(x; int axis, string combiner) merges each element with those before
// it. The combiner may also be "logaddexp". Floats accumulate in float64.
Tensor Scan(const Operands& inputs, const Attributes& attributes);

// "running_extreme"(x; int axis, int largest) -> values, positions
// The largest or least element so far, or else NaN, and where it was last seen.
Results RunningExtreme(const Operands& inputs, const Attributes& attributes);

// "arg_max", "arg_min"(x; int axis) give the first position of the extreme,
// which is NaN if there is one. The axis stays, with size 1.
Tensor ArgMax(const Operands& inputs, const Attributes& attributes);
Tensor ArgMin(const Operands& inputs, const Attributes& attributes);

// "top_k"(x; int axis, size count, int descending) -> values, positions
// The first `count` elements of a stable sort in which NaN is the largest.
Results TopK(const Operands& inputs, const Attributes& attributes);

// "position_of_rank"(x, rank; int axis) gives the position of the element that
// such a sort would put at `rank`. That is an int64, and has the shape of `x`
// with a size of 1 along the axis. It is clamped to the row.
Tensor PositionOfRank(const Operands& inputs, const Attributes& attributes);

// "search_sorted"(sorted [..., n], x [..., m]; int right = 0) gives the first
// position, or the last if `right`, at which each x keeps its row in order.
// A single sorted row serves an x of any shape.
Tensor SearchSorted(const Operands& inputs, const Attributes& attributes);

// "is_in"(x, members [n]) tells whether each x equals one of the members.
Tensor IsIn(const Operands& inputs, const Attributes& attributes);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_ROWS_H_
