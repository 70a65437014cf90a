#include "frontends/onnx/lowering/evaluator.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/fold.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// Unrolling multiplies the nodes of loops that lie inside each other.
constexpr int64_t kMostUnrolledNodes = 1 << 16;

absl::StatusOr<Value> Find(const Scope& scope, std::string_view name) {
  if (name.empty()) return Value();
  for (const Scope* level = &scope; level != nullptr; level = level->outer) {
    const auto found = level->values.find(name);
    if (found != level->values.end()) return found->second;
  }
  return Invalid("the value ", Quoted(name), " is not defined");
}

absl::StatusOr<std::set<std::string_view>> SourcesOf(const GraphNode& node,
                                                     const Scope& scope) {
  std::set<std::string_view> sources;
  for (const auto* names : {&node.inputs, &node.captures}) {
    for (const std::string& name : *names) {
      ASSIGN_OR_RETURN(Value value, Find(scope, name));
      sources.merge(value.sources);
    }
  }
  return sources;
}

// Reports take a label for a path of layers, which exporters' names are.
std::string PathOf(const GraphNode& node) {
  return node.name.empty() ? node.Label() : absl::Utf8SafeCEscape(node.name);
}

// Results that were computed in float32 go back to the half of the first input.
Results Apply(const Lowering& lowering, Arguments& a) {
  std::vector<Tensor> results;
  if (const auto* one = std::get_if<Lowering::OneResult>(&lowering.lower)) {
    results = {(*one)(a)};
  } else {
    ASSIGN_OR_RETURN(results,
                     std::get<Lowering::ManyResults>(lowering.lower)(a));
  }
  // Nothing is computed for the results that the node leaves out.
  if (results.size() > a.output_count()) {
    results.erase(results.begin() + static_cast<ptrdiff_t>(a.output_count()),
                  results.end());
  }
  for (Tensor& result : results) {
    RETURN_IF_ERROR(result.status());
    if (!lowering.widens_halves || result.dtype() != DType::kFloat32) continue;
    const DType stored = a.Read(a.inputs().front()).dtype();
    if (IsHalf(stored)) result = Cast(result, stored);
  }
  return results;
}

// Value::unrounded for a `result`, which may just pass an input on.
std::optional<View> Unrounded(const Lowering& lowering, const Arguments& a,
                              const Tensor& result) {
  if (!IsHalf(result.dtype())) return std::nullopt;
  if (lowering.keeps_unrounded && result.element().op() == ScalarOp::kCast) {
    return Tensor(a.builder(), result.shape(), result.element().operands()[0])
        .AsView();
  }
  for (const Value& input : a.inputs()) {
    if (input.unrounded && result.AsView() == *input.As<View>()) {
      return input.unrounded;
    }
  }
  return std::nullopt;
}

}  // namespace

ByName<const NodeAttribute*> AttributesOf(const GraphNode& node,
                                          const Scope& scope) {
  ByName<const NodeAttribute*> attributes;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* reference = std::get_if<Reference>(&attribute);
    if (reference == nullptr) {
      attributes[name] = &attribute;
    } else if (scope.attributes.contains(reference->name)) {
      attributes[name] = scope.attributes.at(reference->name);
    }
  }
  return attributes;
}

Evaluator::Evaluator(const Model& model, int64_t nodes,
                     Assumptions& assumptions, Obstacles& obstacles, Sdfg& sdfg)
    : model_(model),
      assumptions_(assumptions),
      obstacles_(obstacles),
      sdfg_(sdfg),
      nodes_left_(nodes + kMostUnrolledNodes) {}

Values Evaluator::Run(const Graph& graph, std::vector<Value> inputs,
                      Scope scope, Body& body) {
  nodes_left_ -= std::max<int64_t>(std::ssize(graph.nodes), 1);
  if (nodes_left_ < 0) {
    return Unsupported("unrolling the model's loops adds more than ",
                       kMostUnrolledNodes, " nodes");
  }
  if (inputs.size() != graph.inputs.size()) {
    return Invalid("a graph with ", graph.inputs.size(), " inputs is given ",
                   inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    scope.values[graph.inputs[i].name] = std::move(inputs[i]);
  }
  for (const auto& [name, tensor] : graph.initializers) {
    scope.values[name] =
        tensor.ok() ? Value::Of(*tensor, name) : Value{tensor.status()};
  }
  for (const GraphNode& node : graph.nodes) {
    const absl::Status status = Define(node, scope, body);
    if (status.ok()) continue;
    if (&graph != &model_.graph || assumptions_.is_revised()) {
      return At(node.Label(), status);
    }
    obstacles_.Add(node, status);
    for (const std::string& output : node.outputs) {
      scope.values[output] = {Obstacles::Consequence()};
    }
  }
  std::vector<Value> outputs;
  for (const Declaration& output : graph.outputs) {
    ASSIGN_OR_RETURN(outputs.emplace_back(), Find(scope, output.name));
  }
  return outputs;
}

// Gives the outputs of `node` their values.
absl::Status Evaluator::Define(const GraphNode& node, Scope& scope,
                               Body& body) {
  ASSIGN_OR_RETURN(std::vector<Value> results, RunNode(node, scope, body));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= results.size()) {
      return Unsupported("its output ", Quoted(node.outputs[i]),
                         " is not supported");
    }
    scope.values[node.outputs[i]] = std::move(results[i]);
  }
  return absl::OkStatus();
}

Values Evaluator::RunNode(const GraphNode& node, const Scope& scope,
                          Body& body) {
  std::vector<Value> inputs;
  bool is_blocked = obstacles_.HasOperatorOf(node);
  for (const std::string& name : node.inputs) {
    ASSIGN_OR_RETURN(inputs.emplace_back(), Find(scope, name));
    const auto* why = inputs.back().As<absl::Status>();
    if (why == nullptr) continue;
    if (!Obstacles::IsConsequence(*why)) return *why;
    is_blocked = true;
  }
  if (is_blocked) return Obstacles::Consequence();
  if (const auto function = model_.functions.find(node.QualifiedOp());
      function != model_.functions.end()) {
    return RunFunction(function->second, node, std::move(inputs), scope, body);
  }
  Body own;
  ASSIGN_OR_RETURN(std::vector<Value> results,
                   RunOperator(node, std::move(inputs), scope, own));
  std::ranges::move(own, std::back_inserter(body));
  return results;
}

Values Evaluator::RunOperator(const GraphNode& node, std::vector<Value> inputs,
                              const Scope& scope, Body& body) {
  const Lowering* found = FindLowering(node.QualifiedOp(), scope.opset);
  if (found == nullptr) {  // A function is checked for its first call alone.
    return Unsupported("it is not supported in opset ", scope.opset);
  }
  const Lowering& lowering = *found;
  const size_t first_own = sdfg_.containers().size();
  Builder builder(sdfg_, body);
  builder.set_location({.label = scope.prefix + PathOf(node)});
  ASSIGN_OR_RETURN(const auto sources, SourcesOf(node, scope));
  Arguments a(*this, scope, node, lowering, std::move(inputs), sources, builder,
              body);
  RETURN_IF_ERROR(a.CheckInputs());

  std::vector<Value> values;
  if (const auto* lower = std::get_if<Lowering::AnyValues>(&lowering.lower)) {
    ASSIGN_OR_RETURN(values, a.Checked((*lower)(a)));
  } else {
    ASSIGN_OR_RETURN(const auto results, a.Checked(Apply(lowering, a)));
    // The passes multiply the codes of weights, however few they are.
    const bool has_codes =
        node.op == "DequantizeLinear" && results[0].rank() > 1;
    if (auto arrays = has_codes
                          ? std::nullopt
                          : FoldToConstants(sdfg_, body, first_own, results)) {
      body.clear();
      for (Array& array : *arrays) {
        values.push_back({Value::Constant{std::move(array), node.Label()}});
      }
    }
    for (size_t i = values.size(); i < results.size(); ++i) {
      ASSIGN_OR_RETURN(values.emplace_back(), Store(results[i]));
      if (values.back().IsKnown()) continue;
      values.back().unrounded = Unrounded(lowering, a, results[i]);
      if (lowering.keeps_formula &&
          ReadsOnlyConstants(sdfg_, results[i].element())) {
        values.back().formula = results[i].element();
      }
    }
  }
  if (const auto type = a.narrow_result(); type && !values.empty()) {
    values[0] = {Value::Narrow{*type, std::make_shared<Value>(values[0])}};
  }
  for (Value& value : values) {
    if (!value.IsKnown()) value.sources = sources;
  }
  return values;
}

Values Evaluator::RunFunction(const Function& function, const GraphNode& node,
                              std::vector<Value> inputs, const Scope& scope,
                              Body& body) {
  if (!node.Subgraphs().empty()) {
    return Unsupported("a function cannot be given a graph");
  }
  Scope inner{.opset = function.opset.value_or(scope.opset),
              .attributes = AttributesOf(node, scope),
              .prefix = absl::StrCat(scope.prefix, PathOf(node), "/"),
              .is_conditional = scope.is_conditional};
  for (const auto& [name, value] : function.defaults) {
    inner.attributes.emplace(name, &value);
  }
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  return Run(function.body, std::move(inputs), std::move(inner), body);
}

Tensor Evaluator::Read(Builder& builder, const Value& value) {
  if (const auto* view = value.As<View>()) {
    RETURN_IF_ERROR(CheckModelRank(view->shape.size()));
    return builder.Read(*view);
  }
  if (const auto* formulas = value.As<Value::Symbolic>()) {
    RETURN_IF_ERROR(CheckModelRank(formulas->shape.size()));
    return ToTensor(builder, *formulas);
  }
  if (const auto* why = value.As<absl::Status>()) return *why;
  if (const auto* narrow = value.As<Value::Narrow>()) {
    return Unsupported("the type ", NameOf(narrow->type),
                       " is not supported here; cast or dequantize it first");
  }
  const auto* constant = value.As<Value::Constant>();
  if (constant == nullptr) {
    return Unsupported("a sequence or an empty optional stands where only a ",
                       "tensor is supported");
  }
  const Array& array = constant->array;
  RETURN_IF_ERROR(CheckModelRank(array.shape().size()));
  if (array.size() <= 1) {
    return builder.Fill(
        {array.shape().begin(), array.shape().end()},
        array.size() == 1 ? array.At(0) : Literal::Int(array.dtype(), 0));
  }
  const auto [entry, is_new] = constants_.try_emplace(array.bytes().data());
  if (is_new) {
    entry->second =
        sdfg_.AddConstant(constant->name, array, {.label = constant->name});
  }
  return builder.Read(entry->second);
}

absl::StatusOr<Value> Evaluator::Store(const Tensor& x) {
  RETURN_IF_ERROR(x.status());
  if (std::optional<Value::Symbolic> formulas = FoldToFormulas(x)) {
    return Value{*std::move(formulas)};
  }
  if (const auto view = x.AsView(); view && view->memlet.predicate.always()) {
    return Value{*view};
  }
  const Tensor stored = x.builder().Materialize(x);
  RETURN_IF_ERROR(stored.status());
  return Value{View{stored.element().memlet(), stored.shape()}};
}

std::string Evaluator::NewSymbolName(std::string_view stem) {
  std::string name = absl::StrCat(stem, symbol_count_++);
  const bool is_taken =
      std::ranges::count(sdfg_.symbols, name, &Symbol::name) > 0;
  return is_taken ? NewSymbolName(stem) : name;
}

ContainerId Evaluator::State(const std::string& name, const Array& initial) {
  const auto [entry, is_new] = states_.try_emplace(name);
  if (is_new) {
    entry->second = sdfg_.AddConstant(name, initial, {.label = name});
    sdfg_[entry->second].role = Role::kInOut;
  }
  return entry->second;
}

}  // namespace polyloom::onnx
