#ifndef POLYLOOM_SDFG_OPS_DENSE_FORMS_H_
#define POLYLOOM_SDFG_OPS_DENSE_FORMS_H_

// Library nodes as the routines of a BLAS or a convolution library take them:
// floats at strides, and an output apart from the inputs.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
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

enum class Activation : uint8_t { kNone, kRelu, kGeluTanh };

// As the attribute "activation" has it.
std::string_view Name(Activation activation);

// activation(product + bias + residual). The bias is contiguous, and the
// residual lies as the result does.
struct DenseEpilogue {
  std::optional<ContainerId> bias, residual;
  Activation activation = Activation::kNone;
};

// c [batch, m, n] = a [batch, m, k] @ b [batch, k, n], where k > 0 and c is
// contiguous. It is a "matmul" of rank 3, or a "linear" or "fused_linear" of
// rank 2.
struct DenseMatmul {
  SymInt batch, m, n, k;
  DenseMatrices a, b;
  ContainerId c;
  DenseEpilogue epilogue;
};

std::optional<DenseMatmul> AsDenseMatmul(const Sdfg& sdfg,
                                         const LibraryNode& node);

// A convolution of contiguous tensors with equal padding on both sides. Only
// the batch may be empty, and the sizes of all else fit in 32 bits. It has
// either no epilogue, or one with a bias and a ReLU.
struct DenseConvolution {
  View x, weight, y;
  std::vector<int64_t> stride, padding, dilation;
  int64_t groups;
  bool is_channels_last;  // All three tensors.
  DenseEpilogue epilogue;
};

std::optional<DenseConvolution> AsDenseConvolution(const Sdfg& sdfg,
                                                   const LibraryNode& node);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_DENSE_FORMS_H_
