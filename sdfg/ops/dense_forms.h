#ifndef POLYLOOM_SDFG_OPS_DENSE_FORMS_H_
#define POLYLOOM_SDFG_OPS_DENSE_FORMS_H_

// Library nodes as the routines of a BLAS or a convolution library take them:
// floats at strides, and an output apart from the inputs.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "sdfg/sdfg.h"

namespace polyloom {

// Matrices whose rows, or else columns, are contiguous and do not overlap. All
// numbers count elements.
struct DenseMatrices {
  ContainerId container;
  SymInt offset;
  SymInt batch_stride;  // Not negative.
  SymInt line_stride;   // From one row, or column, to the next.
  bool is_column_major = false;
};

// For a view of rank 3.
std::optional<DenseMatrices> AsDenseMatrices(const Sdfg& sdfg,
                                             const View& view);

// The axes of an image or a filter, from the outermost in memory.
std::vector<int> ImageOrder(size_t rank, bool is_channels_last);

// Whether the elements of `view` follow each other from its container's first
// byte on, with the axes in `order`, or else in their own.
bool IsContiguous(const Sdfg& sdfg, const View& view,
                  std::vector<int> order = {});

// c [batch, m, n] = a [batch, m, k] @ b [batch, k, n] + bias [n], where k > 0,
// and c and the bias are contiguous. It is a "matmul" of rank 3, or a "linear"
// of rank 2.
struct DenseMatmul {
  SymInt batch, m, n, k;
  DenseMatrices a, b;
  ContainerId c;
  std::optional<ContainerId> bias;
};

std::optional<DenseMatmul> AsDenseMatmul(const Sdfg& sdfg,
                                         const LibraryNode& node);

// A convolution of contiguous tensors with no bias, and with equal padding on
// both sides. Only the batch may be empty, and the sizes of all else fit in 32
// bits.
struct DenseConvolution {
  View x, weight, y;
  std::vector<int64_t> stride, padding, dilation;
  int64_t groups;
  bool is_channels_last;  // All three tensors.
};

std::optional<DenseConvolution> AsDenseConvolution(const Sdfg& sdfg,
                                                   const LibraryNode& node);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_DENSE_FORMS_H_
