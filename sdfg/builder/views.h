#ifndef POLYLOOM_SDFG_BUILDER_VIEWS_H_
#define POLYLOOM_SDFG_BUILDER_VIEWS_H_

// Index maps. Each composes into its operand's memlets and copies nothing.

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/builder/tensor.h"

namespace polyloom {

// A negative axis counts from the end.
using Axes = std::vector<int64_t>;

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);
// Keeps the order, and fails on an axis that is named twice.
absl::StatusOr<std::vector<int>> ResolveAxes(const Axes& axes, int rank);

// Python's x[begin:end:step] along `axis`: negative bounds count from the end,
// bounds are clamped, and a missing one is open. `step` may be negative.
Tensor Slice(const Tensor& x, int64_t axis, const std::optional<SymInt>& begin,
             const std::optional<SymInt>& end, int64_t step = 1);

// Axis `i` of the result is axis `order[i]` of `x`.
Tensor Permute(const Tensor& x, const Axes& order);
Tensor Transpose(const Tensor& x, int64_t a, int64_t b);

// The same elements in row-major order. One size may be -1, and is inferred.
Tensor Reshape(const Tensor& x, Shape shape);
// Drops `axes`, which have size 1.
Tensor Squeeze(const Tensor& x, const Axes& axes);
// Inserts a size of 1 that becomes the result's `axis`.
Tensor Unsqueeze(const Tensor& x, int64_t axis);

// Broadcasts to `shape`, aligning the last axes.
Tensor Expand(const Tensor& x, const Shape& shape);

// Adds `before[i]` and `after[i]` elements of `fill` around axis `i`. A
// negative number crops.
Tensor Pad(const Tensor& x, const Shape& before, const Shape& after,
           Literal fill);

// Joins along `axis`. The result selects among the parts' formulas, or stores
// them now if there are more than 128.
Tensor Concatenate(const std::vector<Tensor>& parts, int64_t axis);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_BUILDER_VIEWS_H_
