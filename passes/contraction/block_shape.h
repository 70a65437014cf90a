#ifndef POLYLOOM_PASSES_CONTRACTION_BLOCK_SHAPE_H_
#define POLYLOOM_PASSES_CONTRACTION_BLOCK_SHAPE_H_

#include "absl/status/statusor.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/nest.h"
#include "passes/contraction/matrix_product.h"

namespace polyloom {

// From `begin` up to, but without, `end`.
struct Range {
  SymInt begin;
  SymInt end;

  Range operator&(const Range& other) const {
    return {Max(begin, other.begin), Min(end, other.end)};
  }
  // What holds at all points of `over`, and what holds at any.
  Range Common(const Dimensions& over) const {
    return {UpperBound(begin, over), LowerBound(end, over)};
  }
  Range Hull(const Dimensions& over) const {
    return {LowerBound(begin, over), UpperBound(end, over)};
  }
  bool Varies(const Dimensions& over) const {
    return UsesAny(begin, over) || UsesAny(end, over);
  }
  Range With(const Bindings& bindings) const {
    return {Substitute(begin, bindings), Substitute(end, bindings)};
  }
};

// The shape of a block. "a_of_b" is the range of a, given b.
struct BlockShape {
  Predicate is_inhabited;
  Range rows;
  Range columns;
  Range depths;
  Range depths_of_row;
  Range depths_of_column;
  Range columns_of_row;
  Range columns_of_row_and_depth;

  BlockShape With(const Bindings& b) const {
    return {Substitute(is_inhabited, b),
            rows.With(b),
            columns.With(b),
            depths.With(b),
            depths_of_row.With(b),
            depths_of_column.With(b),
            columns_of_row.With(b),
            columns_of_row_and_depth.With(b)};
  }
};

// The points of `nest` that satisfy `block`. Fails unless they are convex.
absl::StatusOr<BlockShape> ShapeOf(const Nest& nest,
                                   const MatrixProduct& product,
                                   Predicate block);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_BLOCK_SHAPE_H_
