#include "sdfg/ops/infer.h"

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "sdfg/builder/builder.h"
#include "sdfg/ops/registry.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<std::vector<TensorType>> InferResults(
    std::string_view op, const std::vector<std::optional<TensorType>>& inputs,
    const Attributes& attributes) {
  ASSIGN_OR_RETURN(const Operator* definition, FindOperator(op));
  Sdfg scratch;
  Builder builder(scratch);
  Operands operands;
  for (const std::optional<TensorType>& type : inputs) {
    std::optional<Tensor>& operand = operands.emplace_back();
    if (!type) continue;
    operand = builder.Input("input", type->dtype, type->shape);
    RETURN_IF_ERROR(operand->status());
  }
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   definition->Apply(std::move(operands), attributes));
  std::vector<TensorType> types;
  types.reserve(results.size());
  for (const Tensor& result : results) {
    types.push_back({result.dtype(), result.shape()});
  }
  return types;
}

}  // namespace polyloom
