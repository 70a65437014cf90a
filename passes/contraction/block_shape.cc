#include "passes/contraction/block_shape.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "passes/polyhedral/projection.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// The values of `dimension` that `conditions` allow.
absl::StatusOr<Range> Solve(const Predicate& conditions,
                            const Dimension& dimension) {
  const Symbol& iterator = dimension.iterator;
  std::optional<SymInt> begin;
  std::optional<SymInt> end;
  if (iterator.range.min != Interval::kNoMin) begin = iterator.range.min;
  if (iterator.range.max != Interval::kNoMax) end = iterator.range.max + 1;
  for (const SymInt& condition : conditions.conditions()) {
    const std::optional<int64_t> slope = Coefficient(condition, iterator.name);
    if (!slope) return Unsupported("a block has holes");
    const SymInt rest = condition - iterator * *slope;
    if (*slope > 0) {
      const SymInt bound = CeilDiv(-rest, *slope);
      begin = Max(begin.value_or(bound), bound);
    } else if (*slope < 0) {
      const SymInt bound = FloorDiv(rest, -*slope) + 1;
      end = Min(end.value_or(bound), bound);
    }
  }
  if (!begin || !end) return Unsupported("a block has no bound");
  return Range{*begin, *end};
}

}  // namespace

absl::StatusOr<BlockShape> ShapeOf(const Nest& nest,
                                   const MatrixProduct& product,
                                   Predicate block) {
  const Dimension& i = product.row;
  const Dimension& j = product.column;
  const Dimension& k = product.depth;
  const Dimensions loops = {i, j, k};
  block = block && nest.guard;
  for (const Dimension& dimension : nest.dimensions) {
    block =
        block && InRange(dimension.iterator, dimension.begin, dimension.end);
  }
  const auto solve = [&](const Dimension& wanted,
                         const Dimensions& dropped) -> absl::StatusOr<Range> {
    ASSIGN_OR_RETURN(const Predicate conditions,
                     Project(loops, block, dropped));
    return Solve(conditions, wanted);
  };
  BlockShape shape;
  ASSIGN_OR_RETURN(shape.is_inhabited, Project(loops, block, loops));
  ASSIGN_OR_RETURN(shape.rows, solve(i, {j, k}));
  ASSIGN_OR_RETURN(shape.columns, solve(j, {i, k}));
  ASSIGN_OR_RETURN(shape.depths, solve(k, {i, j}));
  ASSIGN_OR_RETURN(shape.depths_of_row, solve(k, {j}));
  ASSIGN_OR_RETURN(shape.depths_of_column, solve(k, {i}));
  ASSIGN_OR_RETURN(shape.columns_of_row, solve(j, {k}));
  ASSIGN_OR_RETURN(const Predicate points, Project(loops, block, {}));
  ASSIGN_OR_RETURN(shape.columns_of_row_and_depth, Solve(points, j));
  // Only then do the pairs of dimensions tell which points there are.
  for (const SymInt& condition : points.conditions()) {
    if (std::ranges::all_of(loops, [&](const Dimension& loop) {
          return Uses(condition, loop.iterator.name);
        })) {
      return Unsupported("a face of a block slopes in all three dimensions");
    }
  }
  return shape;
}

}  // namespace polyloom
