#ifndef POLYLOOM_FRONTENDS_TORCH_PT2_LOAD_TENSOR_H_
#define POLYLOOM_FRONTENDS_TORCH_PT2_LOAD_TENSOR_H_

#include <string>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"
#include "frontends/torch/pt2/archive.h"
#include "sdfg/array.h"

namespace polyloom::torch {

// The tensor that `meta` lays over the storage in `entry`, in row-major order.
// Only the part of the storage that it spans is read.
absl::StatusOr<Array> LoadTensor(const Archive& archive,
                                 const std::string& entry,
                                 const TensorMeta& meta);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_PT2_LOAD_TENSOR_H_
