#include "passes/schedule/matrix_product.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <vector>

#include "passes/access_pattern.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

bool Uses(const Scalar& value, const Dimension& dimension) {
  return std::ranges::count(FreeSymbols({While{value, {}}, {}}),
                            dimension.iterator) > 0;
}

// Collects the largest parts of `value` that use only one of `row` and
// `column`. False if a leaf uses both.
bool FindFactors(const Scalar& value, const Dimension& row,
                 const Dimension& column, std::vector<Scalar>& of_row,
                 std::vector<Scalar>& of_column) {
  const bool uses_row = Uses(value, row);
  if (uses_row != Uses(value, column)) {
    std::vector<Scalar>& factors = uses_row ? of_row : of_column;
    if (std::ranges::count(factors, value) == 0) factors.push_back(value);
    return true;
  }
  return !uses_row ||
         (!value.operands().empty() &&
          std::ranges::all_of(value.operands(), [&](const Scalar& operand) {
            return FindFactors(operand, row, column, of_row, of_column);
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
  std::vector<Scalar> of_row;
  std::vector<Scalar> of_column;
  const std::optional<size_t> row_axis = AxisOf(output, row);
  const std::optional<size_t> column_axis = AxisOf(output, column);
  if (Uses(output, depth) || !row_axis || !column_axis ||
      row_axis == column_axis ||
      !FindFactors(nest.tasklet.value, row, column, of_row, of_column) ||
      of_row.size() != 1 || of_column.size() != 1 || !Uses(of_row[0], depth) ||
      !Uses(of_column[0], depth)) {
    return std::nullopt;
  }
  return MatrixProduct{row,          column,    depth,       *row_axis,
                       *column_axis, of_row[0], of_column[0]};
}

}  // namespace polyloom
