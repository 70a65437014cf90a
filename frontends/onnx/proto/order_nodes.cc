#include "frontends/onnx/proto/order_nodes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// The node behind each value that a graph defines; none for those it is given.
using Producers = absl::flat_hash_map<std::string, std::optional<size_t>>;

absl::StatusOr<Producers> FindProducers(const Graph& graph) {
  Producers producers;
  const auto define = [&](const std::string& name, std::optional<size_t> node) {
    return name.empty() || producers.emplace(name, node).second
               ? absl::OkStatus()
               : Invalid("the value ", Quoted(name), " is defined twice");
  };
  for (const Declaration& input : graph.inputs) {
    RETURN_IF_ERROR(define(input.name, std::nullopt));
  }
  for (const auto& [name, array] : graph.initializers) {
    RETURN_IF_ERROR(define(name, std::nullopt));
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      RETURN_IF_ERROR(define(name, i));
    }
  }
  return producers;
}

std::vector<std::string> Needs(const GraphNode& node) {
  std::vector<std::string> names = node.inputs;
  names.insert(names.end(), node.captures.begin(), node.captures.end());
  std::erase(names, "");
  return names;
}

// A node in a depth-first search, and the values that it still waits for.
struct Visit {
  size_t node;
  std::vector<std::string> waits_for;
};

absl::Status Cycle(const Graph& graph, const std::vector<Visit>& path,
                   size_t first) {
  std::vector<std::string> labels;
  for (auto visit = std::ranges::find(path, first, &Visit::node);
       visit != path.end(); ++visit) {
    labels.push_back(graph.nodes[visit->node].Label());
  }
  labels.push_back(graph.nodes[first].Label());
  return Invalid("the graph has a cycle: ", absl::StrJoin(labels, " needs "));
}

absl::StatusOr<std::vector<size_t>> FindOrder(const Graph& graph,
                                              const Producers& producers) {
  enum class State : uint8_t { kNew, kOnPath, kDone };
  std::vector<State> states(graph.nodes.size(), State::kNew);
  std::vector<size_t> order;
  std::vector<Visit> path;
  const auto enter = [&](size_t node) {
    if (states[node] != State::kNew) return;
    states[node] = State::kOnPath;
    path.push_back({node, Needs(graph.nodes[node])});
  };
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      Visit& visit = path.back();
      if (visit.waits_for.empty()) {
        states[visit.node] = State::kDone;
        order.push_back(visit.node);
        path.pop_back();
        continue;
      }
      const auto found = producers.find(visit.waits_for.back());
      visit.waits_for.pop_back();
      const std::optional<size_t> next =
          found == producers.end() ? std::nullopt : found->second;
      if (!next) continue;
      if (states[*next] == State::kOnPath) return Cycle(graph, path, *next);
      enter(*next);
    }
  }
  return order;
}

}  // namespace

absl::Status OrderNodes(Graph& graph) {
  ASSIGN_OR_RETURN(const Producers producers, FindProducers(graph));
  ASSIGN_OR_RETURN(const std::vector<size_t> order,
                   FindOrder(graph, producers));
  std::set<std::string> needed;
  for (const Declaration& output : graph.outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& name) {
    return needed.contains(name);
  };
  std::vector<GraphNode> kept;
  for (const size_t position : std::views::reverse(order)) {
    GraphNode& node = graph.nodes[position];
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    for (std::string& name : Needs(node)) needed.insert(std::move(name));
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  for (const std::string& name : needed) {
    if (!producers.contains(name)) graph.captures.push_back(name);
  }
  return absl::OkStatus();
}

}  // namespace polyloom::onnx
