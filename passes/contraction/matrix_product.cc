#include "passes/contraction/matrix_product.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/access_pattern.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Collects the largest parts of `value` that use only one of `rows` and
// `columns`. False if a leaf uses both. Parts are shared, as in t = t * t, so
// the paths to one can be too many to follow.
bool FindFactors(const Scalar& value, const Dimensions& rows,
                 const Dimensions& columns, std::vector<Scalar>& of_row,
                 std::vector<Scalar>& of_column,
                 absl::flat_hash_set<const void*>& seen) {
  if (!seen.insert(value.identity()).second) return true;
  const bool uses_row = UsesAny(value, rows);
  if (uses_row != UsesAny(value, columns)) {
    std::vector<Scalar>& factors = uses_row ? of_row : of_column;
    if (std::ranges::count(factors, value) == 0) factors.push_back(value);
    return true;
  }
  return !uses_row ||
         (!value.operands().empty() &&
          std::ranges::all_of(value.operands(), [&](const Scalar& operand) {
            return FindFactors(operand, rows, columns, of_row, of_column, seen);
          }));
}

// The first subscript that `dimension` steps through one by one.
std::optional<size_t> AxisOf(const Memlet& memlet, const Dimension& dimension) {
  for (size_t axis = 0; axis < memlet.subscripts.size(); ++axis) {
    const auto slope =
        Coefficient(memlet.subscripts[axis], dimension.iterator.name);
    if (std::abs(slope.value_or(0)) == 1) return axis;
  }
  return std::nullopt;
}

}  // namespace

bool UsesAny(const Scalar& value, const Dimensions& dimensions) {
  const std::vector<Symbol> used = FreeSymbols({While{value, {}}, {}});
  return std::ranges::any_of(dimensions, [&](const Dimension& dimension) {
    return std::ranges::count(used, dimension.iterator) > 0;
  });
}

std::optional<Factors> Factorize(const Scalar& term, const Dimensions& rows,
                                 const Dimensions& columns,
                                 const Dimensions& depths) {
  std::vector<Scalar> of_row;
  std::vector<Scalar> of_column;
  absl::flat_hash_set<const void*> seen;
  if (!FindFactors(term, rows, columns, of_row, of_column, seen) ||
      of_row.size() != 1 || of_column.size() != 1 ||
      !UsesAny(of_row[0], depths) || !UsesAny(of_column[0], depths)) {
    return std::nullopt;
  }
  return Factors{of_row[0], of_column[0]};
}

std::optional<MatrixProduct> MatchMatrixProduct(const Sdfg& sdfg,
                                                const Nest& nest,
                                                const Dimensions& loops) {
  const Memlet& output = nest.tasklet.output;
  if (!nest.IsReduction() || nest.condition || !output.predicate.always() ||
      loops.size() != 3) {
    return std::nullopt;
  }
  Dimensions order = loops;
  SortByStride(sdfg, output, order);
  const Dimension& depth = order[0];
  const Dimension& row = order[1];
  const Dimension& column = order[2];
  const std::optional<size_t> row_axis = AxisOf(output, row);
  const std::optional<size_t> column_axis = AxisOf(output, column);
  if (Uses(output, depth) || !row_axis || !column_axis ||
      Uses(output.subscripts[*column_axis], row.iterator.name)) {
    return std::nullopt;
  }
  const std::optional<Factors> factors =
      Factorize(nest.tasklet.value, {row}, {column}, {depth});
  if (!factors) return std::nullopt;
  return MatrixProduct{row,
                       column,
                       depth,
                       *row_axis,
                       *column_axis,
                       factors->of_row,
                       factors->of_column};
}

}  // namespace polyloom
