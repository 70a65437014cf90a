#include "frontends/onnx/lowering/lower_model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontends/onnx/lowering/assumptions.h"
#include "frontends/onnx/lowering/check_model.h"
#include "frontends/onnx/lowering/computed_length.h"
#include "frontends/onnx/lowering/evaluator.h"
#include "frontends/onnx/lowering/obstacles.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom::onnx {
namespace {

// One of an unsupported type is refused by the nodes that take it.
Value DeclareInput(const Declaration& input, const Assumptions& assumptions,
                   Builder& builder) {
  const std::string place = "input " + Quoted(input.name);
  if (!input.dtype.ok()) return {At(place, input.dtype.status())};
  if (const Array* fixed = assumptions.ValueOf(input.name)) {
    return {Value::Constant{*fixed, input.name}};
  }
  if (const absl::Status rank =
          CheckModelRank(assumptions.ShapeOf(input.name).size());
      !rank.ok()) {
    return {At(place, rank)};
  }
  builder.set_location({.label = input.name});
  const Tensor x =
      builder.Input(input.name, *input.dtype, assumptions.ShapeOf(input.name));
  if (!x.ok()) return {At(place, x.status())};
  return {View{x.element().memlet(), x.shape()}, {input.name}};
}

// Declared shapes are often stale, and other runtimes do not enforce them.
absl::Status AddOutput(const Declaration& output, const Tensor& x,
                       Builder& builder) {
  if (absl::IsUnimplemented(output.dtype.status())) {
    return output.dtype.status();
  }
  RETURN_IF_ERROR(x.status());
  if (output.dtype.ok() && x.dtype() != *output.dtype) {
    return Invalid("it holds ", Name(x.dtype()), ", but is declared as ",
                   Name(*output.dtype));
  }
  builder.set_location({.label = output.name});
  return builder.Output(output.name, x);
}

std::string PlaceOfOutput(const Graph& graph, const std::string& name) {
  const auto producer =
      std::ranges::find_if(graph.nodes, [&](const GraphNode& node) {
        return std::ranges::count(node.outputs, name) > 0;
      });
  return absl::StrCat(
      producer == graph.nodes.end() ? "" : producer->Label() + ": ", "output ",
      Quoted(name));
}

absl::StatusOr<Sdfg> Lower(const Model& model, int64_t nodes,
                           Assumptions& assumptions, Obstacles obstacles) {
  const Graph& graph = model.graph;
  Sdfg sdfg;
  Builder builder(sdfg);
  Evaluator evaluator(model, nodes, assumptions, obstacles, sdfg);
  std::vector<Value> inputs;
  inputs.reserve(graph.inputs.size());
  for (const Declaration& input : graph.inputs) {
    inputs.push_back(DeclareInput(input, assumptions, builder));
  }
  ASSIGN_OR_RETURN(
      const std::vector<Value> outputs,
      evaluator.Run(graph, inputs, {.opset = model.opset.value_or(0)},
                    sdfg.body));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Declaration& output = graph.outputs[i];
    obstacles.Add(
        At(PlaceOfOutput(graph, output.name),
           AddOutput(output, evaluator.Read(builder, outputs[i]), builder)));
  }
  RETURN_IF_ERROR(obstacles.ToStatus());
  for (const Value& input : inputs) {
    if (const auto* why = input.As<absl::Status>()) return *why;
  }
  sdfg.RemoveUnusedContainers();
  RETURN_IF_ERROR(Validate(sdfg));
  FitDefaultBound(sdfg, assumptions);
  return sdfg;
}

}  // namespace

absl::StatusOr<Sdfg> LowerModel(const Model& model,
                                const OnnxOptions& options) {
  if (model.graph.outputs.empty()) return Invalid("the model has no outputs");
  Obstacles obstacles;
  ASSIGN_OR_RETURN(const int64_t nodes,
                   CheckModel(model, options.last_change, obstacles));
  absl::StatusOr<Assumptions> assumptions =
      Assumptions::For(model.graph, options);
  if (!assumptions.ok()) {
    obstacles.Add(assumptions.status());
    return obstacles.ToStatus();
  }
  while (true) {
    absl::StatusOr<Sdfg> sdfg = Lower(model, nodes, *assumptions, obstacles);
    if (!assumptions->TakeRevision()) return sdfg;
  }
}

}  // namespace polyloom::onnx
