#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_ADVANCED_INDEX_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_ADVANCED_INDEX_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/operator.h"

namespace polyloom::torch {

// x[i, :, j] in the terms of the library nodes "gather" and "scatter".
struct AdvancedIndex {
  // `indices` holds integers, masks, and nothing for an axis that is kept.
  static absl::StatusOr<AdvancedIndex> Of(const Tensor& x,
                                          const Operands& indices);

  // Of the axes of `x`. Indexed ones that are apart come to the front.
  Axes order;
  int64_t axis = 0;  // Where they start in that order.
  std::vector<Tensor> positions;
};

bool IsMask(const Tensor& index);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_ADVANCED_INDEX_H_
