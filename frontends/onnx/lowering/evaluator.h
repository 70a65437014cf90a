#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_EVALUATOR_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_EVALUATOR_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontends/onnx/lowering/assumptions.h"
#include "frontends/onnx/lowering/obstacles.h"
#include "frontends/onnx/lowering/value.h"
#include "frontends/onnx/model.h"
#include "sdfg/builder/builder.h"

namespace polyloom::onnx {

// Where a graph runs.
struct Scope {
  const Scope* outer = nullptr;  // Has the values that a subgraph captures.
  int64_t opset = 0;
  // Of the call, in the body of a function.
  ByName<const NodeAttribute*> attributes;
  // Goes before the labels of nodes.
  std::string prefix;
  // Whether a call of the model may pass it by.
  bool is_conditional = false;
  absl::flat_hash_map<std::string_view, Value> values;
};

// Lowers the nodes of a model's graphs. A node of the main graph that fails
// becomes an obstacle, and those that do not depend on it are still lowered.
class Evaluator {
 public:
  // `nodes` counts those of the model, a function's once for each call.
  Evaluator(const Model& model, int64_t nodes, Assumptions& assumptions,
            Obstacles& obstacles, Sdfg& sdfg);

  // Appends to `body`, and returns the graph's outputs.
  Values Run(const Graph& graph, std::vector<Value> inputs, Scope scope,
             Body& body);

  Tensor Read(Builder& builder, const Value& value);
  // Computes `x` now, unless it is known or a view.
  absl::StatusOr<Value> Store(const Tensor& x);

  Assumptions& assumptions() { return assumptions_; }
  // A name that no other symbol has.
  std::string NewSymbolName(std::string_view stem);
  // An input that calls change in place, which is added when it is first named.
  ContainerId State(const std::string& name, const Array& initial);

 private:
  absl::Status Define(const GraphNode& node, Scope& scope, Body& body);
  Values RunNode(const GraphNode& node, const Scope& scope, Body& body);
  Values RunOperator(const GraphNode& node, std::vector<Value> inputs,
                     const Scope& scope, Body& body);
  Values RunFunction(const Function& function, const GraphNode& node,
                     std::vector<Value> inputs, const Scope& scope, Body& body);

  const Model& model_;
  Assumptions& assumptions_;
  Obstacles& obstacles_;
  Sdfg& sdfg_;
  // By the address of their elements, so that a weight is stored once.
  absl::flat_hash_map<const void*, ContainerId> constants_;
  ByName<ContainerId> states_;
  int64_t symbol_count_ = 0;
  int64_t nodes_left_;
};

// The attributes of `node`, with those of the call in place of references.
ByName<const NodeAttribute*> AttributesOf(const GraphNode& node,
                                          const Scope& scope);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_EVALUATOR_H_
