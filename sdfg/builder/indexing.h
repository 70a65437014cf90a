#ifndef POLYLOOM_SDFG_BUILDER_INDEXING_H_
#define POLYLOOM_SDFG_BUILDER_INDEXING_H_

// Reads and writes whose subscripts are data.

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "sdfg/builder/tensor.h"

namespace polyloom {

// One tensor of integers for each axis of another. They broadcast to one shape.
// Where one is out of range, a read gives zero and a write does nothing;
// Builder::Require() makes that an error. Those that are functions of the
// position alone, as Iota() is, stay ordinary subscripts.
using Subscripts = std::vector<Tensor>;

// The int64 position along `axis`, at each element of `shape`.
Tensor Iota(Builder& builder, const Shape& shape, int axis);

// result[i] = x[subscripts[0][i], subscripts[1][i], ...]
Tensor Gather(const Tensor& x, const Subscripts& subscripts);

// target[subscripts[0][i], ...] = values[i], for each i in row-major order,
// merged by `combiner` if there is one. `target` is a view of a container, and
// `values` broadcasts against the subscripts.
absl::Status Scatter(const Tensor& target, const Subscripts& subscripts,
                     const Tensor& values,
                     std::optional<Combiner> combiner = std::nullopt);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_BUILDER_INDEXING_H_
