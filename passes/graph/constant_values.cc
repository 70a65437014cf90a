#include "passes/graph/constant_values.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "passes/analysis/nest.h"
#include "passes/append.h"
#include "sdfg/builder/map_over.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/ops/expand.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// About a second of the interpreter.
constexpr double kMostSteps = 1 << 26;

// The top-level nodes on which `last` depends, followed by `last`.
Body Ancestry(const Sdfg& sdfg, const Usage& usage, Node last) {
  absl::btree_set<size_t> positions;
  std::vector<ContainerId> pending = ContainersOf(last, Access::kRead);
  while (!pending.empty()) {
    const ContainerId id = pending.back();
    pending.pop_back();
    for (const size_t writer : usage.Writers(id)) {
      if (!positions.insert(writer).second) continue;
      for (const ContainerId input :
           ContainersOf(sdfg.body[writer], Access::kRead)) {
        pending.push_back(input);
      }
    }
  }
  Body body;
  for (const size_t position : positions) body.push_back(sdfg.body[position]);
  body.push_back(std::move(last));
  return body;
}

// Gives `part` a copy of each container of `sdfg` that its body names.
// `stand_in` is the id by which the body names the part's own `result`.
void CopyContainers(const Sdfg& sdfg, ContainerId stand_in, ContainerId result,
                    Sdfg& part) {
  absl::flat_hash_map<ContainerId, ContainerId> copies = {{stand_in, result}};
  const auto copy = [&](ContainerId id) {
    const Container& original = sdfg[id];
    return original.role == Role::kConstant
               ? part.AddConstant(original.name, sdfg.ArrayOf(id))
               : part.Add({.name = original.name,
                           .dtype = original.dtype,
                           .shape = original.shape});
  };
  for (Node& node : part.body) {
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      const ContainerId id = memlet.container;
      if (!copies.contains(id)) copies[id] = copy(id);
      memlet.container = copies[id];
    });
  }
}

// About how many tasklets run in `body`.
double Steps(const Body& body) {
  double steps = 0;
  for (const Node& node : body) {
    double trips = 1;
    if (const auto* map = node.As<Map>()) {
      for (const SymInt& extent : ExtentsOf(map->dimensions)) {
        trips *= static_cast<double>(Typical(extent));
      }
    } else if (const auto* loop = node.As<Loop>()) {
      const int64_t length = Typical(loop->end - loop->begin) / loop->step;
      trips = static_cast<double>(std::max<int64_t>(length, 0));
    }
    steps += node.As<Tasklet>() != nullptr ? 1 : 0;
    for (const Body* inner : BodiesOf(node)) steps += trips * Steps(*inner);
  }
  return steps;
}

// The containers that alone decide the values of a temporary. Nothing if it is
// read before its last write, so no container is among its own ancestors.
std::optional<std::vector<ContainerId>> SourcesOf(const Sdfg& sdfg,
                                                  const Usage& usage,
                                                  ContainerId id) {
  const Usage::Positions& writers = usage.Writers(id);
  const Usage::Positions& readers = usage.Readers(id);
  if (sdfg[id].role != Role::kTemporary || !StaticShape(sdfg[id].shape) ||
      writers.empty() ||
      (!readers.empty() && *readers.begin() <= *writers.rbegin())) {
    return std::nullopt;
  }
  std::vector<ContainerId> sources;
  for (const size_t position : writers) {
    const Node& node = sdfg.body[position];
    if ((node.As<LibraryNode>() == nullptr && !AsNest(node)) ||
        !FreeSymbols(node).empty()) {
      return std::nullopt;
    }
    Append(sources, ContainersOf(node, Access::kRead));
  }
  return sources;
}

}  // namespace

bool ConstantValues::IsConstant(ContainerId id) {
  // Without recursion, since a chain of nodes may be as long as the graph.
  std::vector<ContainerId> pending = {id};
  while (!pending.empty()) {
    const ContainerId next = pending.back();
    if (is_constant_.contains(next)) {
      pending.pop_back();
      continue;
    }
    const size_t count = pending.size();
    for (const ContainerId input :
         SourcesOf(sdfg_, usage_, next).value_or(std::vector<ContainerId>())) {
      if (!is_constant_.contains(input)) pending.push_back(input);
    }
    if (pending.size() > count) continue;
    const bool is_constant =
        sdfg_[next].role == Role::kConstant || IsComputedFromConstants(next);
    is_constant_[next] = is_constant;
  }
  return is_constant_.at(id);
}

// All its sources have been decided.
bool ConstantValues::IsComputedFromConstants(ContainerId id) {
  const auto sources = SourcesOf(sdfg_, usage_, id);
  return sources && std::ranges::all_of(*sources, [&](ContainerId source) {
           return is_constant_.at(source);
         });
}

std::optional<Array> ConstantValues::Evaluate(const Scalar& element,
                                              const Shape& shape) {
  for (const Memlet& read : ReadsOf(element)) {
    if (!IsConstant(read.container)) return std::nullopt;
  }
  Shape largest;
  for (const SymInt& size : shape) {
    const int64_t most = size.Bounds().max;
    if (most < 1 || static_cast<double>(most) > kMostSteps) return std::nullopt;
    largest.emplace_back(most);
  }

  Sdfg part;
  const auto stand_in = static_cast<ContainerId>(sdfg_.containers().size());
  Node last = {MapOver(sdfg_, largest, {{stand_in, AxesOf(largest)}, element},
                       /*location=*/{})};
  if (!FreeSymbols(last).empty()) return std::nullopt;
  part.body = Ancestry(sdfg_, usage_, std::move(last));
  const ContainerId result = part.Add({.name = "result",
                                       .dtype = element.dtype(),
                                       .shape = largest,
                                       .role = Role::kOutput});
  CopyContainers(sdfg_, stand_in, result, part);
  if (!ExpandLibraryNodes(part).ok() || Steps(part.body) > kMostSteps) {
    return std::nullopt;
  }
  // A size may never reach its bound, and a read be out of range there.
  absl::StatusOr<std::vector<Array>> results = Interpret(part, {});
  if (!results.ok()) return std::nullopt;
  return std::move(results->front());
}

}  // namespace polyloom
