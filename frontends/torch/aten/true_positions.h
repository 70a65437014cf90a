#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_TRUE_POSITIONS_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_TRUE_POSITIONS_H_

#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::torch {

// Where `mask` is not zero, in row-major order: an int64 [count] for each axis.
// The count is a new symbol.
Results TruePositions(const Tensor& mask);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_TRUE_POSITIONS_H_
