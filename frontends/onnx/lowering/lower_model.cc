#include "frontends/onnx/lowering/lower_model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "frontends/onnx/lowering/assumptions.h"
#include "frontends/onnx/lowering/evaluator.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom::onnx {
namespace {

constexpr size_t kDeepestCalls = 100;

// Finds the operators that are not supported, in all that a model can reach.
class OperatorCheck {
 public:
  explicit OperatorCheck(const Model& model) : model_(model) {}

  absl::Status Run() {
    RETURN_IF_ERROR(Visit(model_.graph, model_.opset));
    if (refused_.empty()) return absl::OkStatus();
    std::string text = "these operators are not supported:";
    for (const auto& [op, nodes] : refused_) {
      absl::StrAppend(&text, "\n  ", op, ", in ", nodes.front()->Label());
      if (nodes.size() == 1) continue;
      absl::StrAppend(&text, " and ", nodes.size() - 1, " more");
    }
    return Unsupported(text);
  }

 private:
  absl::Status Visit(const Graph& graph, std::optional<int64_t> opset) {
    for (const GraphNode& node : graph.nodes) {
      RETURN_IF_ERROR(Visit(node, opset));
      for (const Graph* inner : node.Subgraphs()) {
        RETURN_IF_ERROR(Visit(*inner, opset));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Visit(const GraphNode& node, std::optional<int64_t> opset) {
    const std::string op = node.QualifiedOp();
    if (model_.functions.contains(op)) return VisitFunction(op, opset);
    const auto found = Registry().find(op);
    if (found == Registry().end()) {
      refused_[absl::Utf8SafeCEscape(op)].push_back(&node);
    } else if (!opset) {
      return Invalid(node.Label(), ": no opset of its domain is imported");
    } else if (*opset > kNewestOpset) {
      return Unsupported("opset ", *opset, " is newer than ", kNewestOpset,
                         ", the last that this version of Polyloom knows");
    } else if (*opset < found->second.since) {
      refused_[absl::StrCat(op, " before opset ", found->second.since)]
          .push_back(&node);
    }
    return absl::OkStatus();
  }

  absl::Status VisitFunction(const std::string& op,
                             std::optional<int64_t> opset) {
    if (std::ranges::count(calls_, op) > 0) {
      return Invalid("the function ", Quoted(op), " calls itself");
    }
    if (calls_.size() == kDeepestCalls) {
      return Unsupported("functions are nested more than ", kDeepestCalls,
                         " deep");
    }
    if (!visited_.insert(op).second) return absl::OkStatus();
    const Function& function = model_.functions.at(op);
    calls_.push_back(op);
    RETURN_IF_ERROR(
        Visit(function.body, function.opset ? function.opset : opset));
    calls_.pop_back();
    return absl::OkStatus();
  }

  const Model& model_;
  std::map<std::string, std::vector<const GraphNode*>> refused_;
  std::vector<std::string> calls_;
  std::set<std::string> visited_;
};

// One of an unsupported type is refused by the first node that takes it.
Value DeclareInput(const Declaration& input, const Assumptions& assumptions,
                   Builder& builder) {
  const std::string place = "input " + Quoted(input.name);
  if (!input.dtype.ok()) return {At(place, input.dtype.status())};
  if (const Array* fixed = assumptions.ValueOf(input.name)) {
    return {Value::Constant{*fixed, input.name}};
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

absl::StatusOr<Sdfg> Lower(const Model& model, Assumptions& assumptions) {
  const Graph& graph = model.graph;
  Sdfg sdfg;
  Builder builder(sdfg);
  Evaluator evaluator(model, assumptions, sdfg);
  std::vector<Value> inputs;
  inputs.reserve(graph.inputs.size());
  for (const Declaration& input : graph.inputs) {
    inputs.push_back(DeclareInput(input, assumptions, builder));
  }
  ASSIGN_OR_RETURN(
      const std::vector<Value> outputs,
      evaluator.Run(graph, inputs, {.opset = model.opset.value_or(0)},
                    sdfg.body));
  for (const Value& input : inputs) {
    if (const auto* why = input.As<absl::Status>()) return *why;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Declaration& output = graph.outputs[i];
    RETURN_IF_ERROR(
        At(PlaceOfOutput(graph, output.name),
           AddOutput(output, evaluator.Read(builder, outputs[i]), builder)));
  }
  sdfg.RemoveUnusedContainers();
  RETURN_IF_ERROR(Validate(sdfg));
  return sdfg;
}

}  // namespace

absl::StatusOr<Sdfg> LowerModel(const Model& model,
                                const OnnxOptions& options) {
  if (model.graph.outputs.empty()) return Invalid("the model has no outputs");
  RETURN_IF_ERROR(OperatorCheck(model).Run());
  ASSIGN_OR_RETURN(Assumptions assumptions,
                   Assumptions::For(model.graph, options));
  while (true) {
    absl::StatusOr<Sdfg> sdfg = Lower(model, assumptions);
    if (!assumptions.TakeRevision()) return sdfg;
  }
}

}  // namespace polyloom::onnx
