#include "sdfg/ops/call.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sdfg/builder/builder.h"
#include "sdfg/ops/infer.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<std::vector<Tensor>> Call(
    std::string_view op, std::vector<std::optional<Tensor>> inputs,
    Attributes attributes) {
  std::vector<std::optional<TensorType>> input_types;
  for (const std::optional<Tensor>& input : inputs) {
    std::optional<TensorType>& type = input_types.emplace_back();
    if (!input) continue;
    RETURN_IF_ERROR(input->status());
    type = {input->dtype(), input->shape()};
  }
  ASSIGN_OR_RETURN(const std::vector<TensorType> output_types,
                   InferResults(op, input_types, attributes));

  // Every operator requires its first input.
  Builder& builder = inputs.front().value().builder();
  LibraryNode node{.op = std::string(op), .attributes = std::move(attributes)};
  for (std::optional<Tensor>& input : inputs) {
    if (input && !input->AsView()) {
      input = builder.Materialize(*input);
      RETURN_IF_ERROR(input->status());
    }
    node.inputs.push_back(input ? input->AsView() : std::nullopt);
  }
  std::vector<Tensor> outputs;
  for (const TensorType& type : output_types) {
    outputs.push_back(builder.Temporary(type.dtype, type.shape));
    RETURN_IF_ERROR(outputs.back().status());
    node.outputs.push_back(outputs.back().AsView().value());
  }
  builder.Append(std::move(node));
  return outputs;
}

Tensor CallOne(std::string_view op, std::vector<std::optional<Tensor>> inputs,
               Attributes attributes) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   Call(op, std::move(inputs), std::move(attributes)));
  return outputs.front();
}

}  // namespace polyloom
