#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_STRIDES_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_STRIDES_H_

// Questions about how PyTorch laid a tensor out. That decides which tensors
// share elements. Symbolic sizes count with their values in the example.

#include "frontends/torch/aten/graph.h"
#include "sdfg/builder/views.h"

namespace polyloom::torch {

// The number of elements from the first to the last of a tensor that has some.
SymInt Span(const Shape& shape, const Shape& strides);

// The layout of `view` if its container were PyTorch's row-major storage.
TensorMeta RowMajorMeta(const Tensor& view);

// The axes from the largest stride to the smallest.
Axes MemoryOrder(const TensorMeta& meta);

// Row-major without gaps.
bool IsContiguous(const TensorMeta& meta);
// Contiguous with axis 1 innermost, as PyTorch lays out images and volumes.
bool IsChannelsLast(const TensorMeta& meta);
// Contiguous in some order of the axes.
bool IsDense(const TensorMeta& meta);
// False only if no two indices name one element.
bool MayOverlap(const TensorMeta& meta);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_STRIDES_H_
