#include "frontends/onnx/lowering/check_model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

constexpr int64_t kMostNodes = 1'000'000;
constexpr int kDeepestNesting = 100;

// Of a graph, with the bodies of its functions in place of their calls.
struct Extent {
  int64_t nodes = 0;
  int depth = 0;  // Of the calls and subgraphs in it.
};

absl::Status CheckDepth(int depth) {
  if (depth <= kDeepestNesting) return absl::OkStatus();
  return Unsupported("functions and subgraphs are nested more than ",
                     kDeepestNesting, " deep");
}

class Checker {
 public:
  Checker(const Model& model, const LastChange& last_change,
          Obstacles& obstacles)
      : model_(model), last_change_(last_change), obstacles_(obstacles) {}

  absl::StatusOr<int64_t> Run() {
    ASSIGN_OR_RETURN(const Extent all, Visit(model_.graph, model_.opset, 0));
    return all.nodes;
  }

 private:
  // `depth` counts the calls and subgraphs around `graph`.
  absl::StatusOr<Extent> Visit(const Graph& graph, std::optional<int64_t> opset,
                               int depth) {
    RETURN_IF_ERROR(CheckDepth(depth));
    Extent all = {.nodes = std::ssize(graph.nodes)};
    const auto add = [&](const absl::StatusOr<Extent>& inner) {
      if (!inner.ok()) return inner.status();
      all.nodes += inner->nodes;
      all.depth = std::max(all.depth, inner->depth + 1);
      return absl::OkStatus();
    };
    for (const GraphNode& node : graph.nodes) {
      const std::string op = node.QualifiedOp();
      RETURN_IF_ERROR(model_.functions.contains(op)
                          ? add(VisitFunction(op, opset, depth + 1))
                          : CheckOperator(node, op, opset));
      for (const Graph* inner : node.Subgraphs()) {
        RETURN_IF_ERROR(add(Visit(*inner, opset, depth + 1)));
      }
    }
    RETURN_IF_ERROR(CheckDepth(depth + all.depth));
    if (all.nodes <= kMostNodes) return all;
    return Unsupported("the model has more than ", kMostNodes,
                       " nodes, if a function's count once for each call");
  }

  absl::Status CheckOperator(const GraphNode& node, const std::string& op,
                             std::optional<int64_t> opset) {
    const auto found = Registry().find(op);
    if (found == Registry().end()) {
      obstacles_.AddOperator(absl::Utf8SafeCEscape(op), node);
      return absl::OkStatus();
    }
    const Lowering& oldest = found->second.front();
    if (oldest.since == kAnyOpset) {
      CheckInputsAreSupported(node, oldest);
    } else if (!opset) {
      return Invalid(node.Label(), ": no opset of its domain is imported");
    } else if (*opset > kNewestOpset) {
      return CheckIsUnchanged(node, op, *opset);
    } else if (const Lowering* lowering = FindLowering(op, *opset)) {
      CheckInputsAreSupported(node, *lowering);
    } else {
      obstacles_.AddOperator(absl::StrCat(op, " before opset ", oldest.since),
                             node);
    }
    return absl::OkStatus();
  }

  void CheckInputsAreSupported(const GraphNode& node,
                               const Lowering& lowering) {
    size_t position = 0;
    for (std::string_view input : absl::StrSplit(lowering.inputs, ' ')) {
      if (position == node.inputs.size()) return;
      if (!node.inputs[position++].empty() &&
          absl::ConsumeSuffix(&input, "-")) {
        obstacles_.AddOperator(
            absl::StrCat(lowering.op, " with the input '", input, "'"), node);
      }
    }
  }

  absl::Status CheckIsUnchanged(const GraphNode& node, const std::string& op,
                                int64_t opset) {
    const std::optional<int64_t> changed =
        last_change_ ? last_change_(op, opset) : std::nullopt;
    if (!changed) {
      return Unsupported(
          "opset ", opset, " is newer than ", kNewestOpset,
          ", the last that this version of Polyloom knows; in Python, an onnx ",
          "package that knows it can tell whether the model's operators have ",
          "changed");
    }
    if (*changed > kNewestOpset) {
      obstacles_.AddOperator(
          absl::StrCat(op, " as changed in opset ", *changed), node);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Extent> VisitFunction(const std::string& op,
                                       std::optional<int64_t> opset,
                                       int depth) {
    if (const auto [seen, is_new] = visited_.try_emplace(op); !is_new) {
      if (const std::optional<Extent> extent = seen->second) return *extent;
      return Invalid("the function ", Quoted(op), " calls itself");
    }
    const Function& function = model_.functions.at(op);
    for (const auto& [name, value] : function.defaults) {
      if (!std::holds_alternative<std::shared_ptr<const Graph>>(value))
        continue;
      return Unsupported("the function ", Quoted(op),
                         " has a graph as its attribute ", Quoted(name),
                         ", which is not supported");
    }
    ASSIGN_OR_RETURN(
        const Extent extent,
        Visit(function.body, function.opset ? function.opset : opset, depth));
    visited_[op] = extent;
    return extent;
  }

  const Model& model_;
  const LastChange& last_change_;
  Obstacles& obstacles_;
  // Without an extent while its body is visited.
  std::map<std::string, std::optional<Extent>> visited_;
};

}  // namespace

absl::StatusOr<int64_t> CheckModel(const Model& model,
                                   const LastChange& last_change,
                                   Obstacles& obstacles) {
  return Checker(model, last_change, obstacles).Run();
}

}  // namespace polyloom::onnx
