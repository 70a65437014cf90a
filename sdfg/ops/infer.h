#ifndef POLYLOOM_SDFG_OPS_INFER_H_
#define POLYLOOM_SDFG_OPS_INFER_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/attributes.h"
#include "sdfg/dtype.h"
#include "sdfg/memlet.h"

namespace polyloom {

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

// The types of an operator's results, found by running it on a scratch graph.
absl::StatusOr<std::vector<TensorType>> InferResults(
    std::string_view op, const std::vector<std::optional<TensorType>>& inputs,
    const Attributes& attributes);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_INFER_H_
