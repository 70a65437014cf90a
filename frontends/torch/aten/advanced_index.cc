#include "frontends/torch/aten/advanced_index.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {

bool IsMask(const Tensor& index) {
  return index.dtype() == DType::kBool || index.dtype() == DType::kUint8;
}

absl::StatusOr<AdvancedIndex> AdvancedIndex::Of(const Tensor& x,
                                                const Operands& indices) {
  AdvancedIndex result;
  Axes indexed;
  int next = 0;
  for (const std::optional<Tensor>& index : indices) {
    const int end = next + (index && IsMask(*index) ? index->rank() : 1);
    if (end > x.rank()) return Invalid("there are too many indices");
    if (index && IsMask(*index)) {
      const Shape masked(x.shape().begin() + next, x.shape().begin() + end);
      if (masked.empty()) return Unsupported("a mask must have an axis");
      if (index->shape() != masked) {
        return Invalid(
            "the mask does not have the shape of the axes that it indexes");
      }
      ASSIGN_OR_RETURN(const auto kept, ops::TruePositions(*index));
      result.positions.insert(result.positions.end(), kept.begin(), kept.end());
    } else if (index) {
      result.positions.push_back(
          CheckedIndex(*index, x.shape()[next], Negative::kFromEnd));
    }
    for (; next < end; ++next) {
      if (index) indexed.push_back(next);
    }
  }
  if (indexed.empty()) return Invalid("there is no index");
  if (indexed.back() - indexed.front() < std::ssize(indexed)) {
    result.axis = indexed.front();
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(indexed, axis) == 0) result.order.push_back(axis);
  }
  result.order.insert(result.order.begin() + result.axis, indexed.begin(),
                      indexed.end());
  return result;
}

}  // namespace polyloom::torch
