#ifndef POLYLOOM_SDFG_OPS_OPERANDS_H_
#define POLYLOOM_SDFG_OPS_OPERANDS_H_

// What the definitions of operators share.

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::ops {

// As in "float32[n, 3]".
std::string Describe(const Tensor& x);

absl::Status RequireFloat(const Tensor& x);

// Fails, calling it `role`, if `operand` is given and is of another type.
absl::Status RequireType(std::string_view role,
                         const std::optional<Tensor>& operand, DType dtype,
                         const Shape& shape);

// The vector `values`, shaped to broadcast along `axis` of `rank` axes.
Tensor AlongAxis(const Tensor& values, int axis, int rank);

// Makes `axis` into [groups, size/groups].
Tensor SplitAxis(const Tensor& x, int axis, const SymInt& groups);
// Makes the axes `first` and `first + 1` into one.
Tensor MergeAxes(const Tensor& x, int first);

// The number `count`, converted to `dtype`.
Scalar Count(const SymInt& count, DType dtype);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_OPERANDS_H_
