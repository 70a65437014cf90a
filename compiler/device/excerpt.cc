#include "compiler/device/excerpt.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "compiler/profile/cut_out.h"
#include "compiler/usable_inputs.h"
#include "passes/memory/plan_arena.h"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/validate/validate.h"

namespace polyloom {
namespace {

// A container that carries values from node to node.
struct Edge {
  const Container* container = nullptr;
  Selection readers;
  Selection writers;
};
using Edges = std::map<std::string, Edge>;

Edges EdgesOf(const Sdfg& sdfg) {
  Edges edges;
  for (size_t i = 0; i < sdfg.body.size(); ++i) {
    ForEachMemlet(sdfg.body[i], [&](const Memlet& memlet, Access access) {
      using enum Role;
      const Container& container = sdfg[memlet.container];
      const Role role = container.role;
      if (role == kConstant || role == kLocal || role == kFault) return;
      Edge& edge = edges[container.name];
      edge.container = &container;
      (access == Access::kRead ? edge.readers : edge.writers).insert(i);
    });
  }
  return edges;
}

bool Meets(const Selection& some, const Selection& nodes) {
  return std::ranges::any_of(some, [&](size_t i) { return nodes.contains(i); });
}

bool IsResult(const Edge& edge, const Selection& nodes) {
  return Meets(edge.writers, nodes) &&
         (edge.container->role != Role::kTemporary ||
          !std::ranges::includes(nodes, edge.readers));
}

// One of two schedules.
struct Side {
  Side(const Sdfg& sdfg, absl::Span<const SourceLocation> places)
      : edges(EdgesOf(sdfg)),
        nodes(NodesAt(sdfg, places)),
        size(static_cast<double>(sdfg.body.size())) {}

  // What holds the same values here as `edge` does in the other schedule.
  const Edge* TwinOf(const Edge& edge) const {
    const Container& wanted = *edge.container;
    const auto found = edges.find(wanted.name);
    if (found == edges.end()) return nullptr;
    const Container& own = *found->second.container;
    const bool is_same = own.dtype == wanted.dtype &&
                         own.shape == wanted.shape &&
                         own.location == wanted.location &&
                         found->second.writers.empty() == edge.writers.empty();
    return is_same ? &found->second : nullptr;
  }

  // Returns whether any is new.
  bool Take(const Selection& more) {
    const size_t before = nodes.size();
    nodes.insert(more.begin(), more.end());
    return nodes.size() > before;
  }

  Edges edges;
  Selection nodes;
  double size;
};

// Has `other` compute the results of `side` too. Where it has no such
// container, `side` goes on to what is made of it.
bool MatchResults(Side& side, Side& other) {
  bool grows = false;
  for (const auto& [name, edge] : side.edges) {
    if (Meets(edge.writers, side.nodes)) grows |= side.Take(edge.writers);
    if (!IsResult(edge, side.nodes)) continue;
    const Edge* twin = other.TwinOf(edge);
    grows |= twin ? other.Take(twin->writers) : side.Take(edge.readers);
  }
  return grows;
}

// Computes the last of the inputs that only one side reads. An earlier one may
// be what that is made of.
bool MatchAnInput(std::array<Side, 2>& sides) {
  std::map<double, std::pair<Side*, const Edge*>> unmatched;
  for (size_t i = 0; i < 2; ++i) {
    Side& side = sides[i];
    const Side& other = sides[1 - i];
    for (const auto& [name, edge] : side.edges) {
      if (!Meets(edge.readers, side.nodes) ||
          std::ranges::includes(side.nodes, edge.writers)) {
        continue;
      }
      const Edge* twin = other.TwinOf(edge);
      if (twin && Meets(twin->readers, other.nodes) &&
          !Meets(twin->writers, other.nodes)) {
        continue;
      }
      const auto last = static_cast<double>(*edge.writers.rbegin());
      unmatched[twin ? last / side.size : 1] = {&side, &edge};
    }
  }
  if (unmatched.empty()) return false;
  const auto [side, edge] = unmatched.rbegin()->second;
  return side->Take(edge->writers);
}

std::vector<int> Inverse(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int i = 0; const int axis : order) inverse[axis] = i++;
  return inverse;
}

std::vector<int64_t> Permuted(const std::vector<int64_t>& values,
                              const std::vector<int>& order) {
  std::vector<int64_t> permuted;
  permuted.reserve(order.size());
  for (const int axis : order) permuted.push_back(values[axis]);
  return permuted;
}

Array Transposed(const Array& array, const std::vector<int>& order) {
  if (std::ranges::is_sorted(order)) return array;
  const int64_t width = ByteSize(array.dtype());
  std::vector<int64_t> strides(order.size());
  std::exclusive_scan(array.shape().rbegin(), array.shape().rend(),
                      strides.rbegin(), width, std::multiplies());
  strides = Permuted(strides, order);
  Array result(array.dtype(), Permuted(array.shape(), order));
  const std::vector<int64_t>& shape = result.shape();
  std::vector<int64_t> index(order.size());
  char* to = result.mutable_bytes();
  const char* from = array.bytes().data();
  for (int64_t i = 0, offset = 0; i < result.size(); ++i, to += width) {
    std::memcpy(to, from + offset, width);
    for (size_t axis = index.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

std::vector<int64_t> TypicalShape(const Container& container) {
  std::vector<int64_t> shape;
  for (const SymInt& size : container.shape) shape.push_back(Typical(size));
  return shape;
}

void Tame(Array& array) {
  Dispatch(array.dtype(), [&]<typename T>(T) {
    for (T& element : array.mutable_elements<T>()) {
      if constexpr (std::is_integral_v<T>) {
        element = 1;
      } else {
        element = static_cast<T>(std::abs(static_cast<double>(element)));
      }
    }
  });
}

}  // namespace

Selection NodesAt(const Sdfg& sdfg, absl::Span<const SourceLocation> places) {
  Selection all;
  Selection own;
  for (size_t i = 0; i < sdfg.body.size(); ++i) {
    all.insert(i);
    ForEachNode(sdfg.body[i], [&](const Node& node) {
      if (std::ranges::count(places, node.location) > 0) own.insert(i);
    });
  }
  return own.empty() ? all : own;
}

absl::StatusOr<Excerpt> Excerpt::Of(const Sdfg& sdfg, const Selection& nodes,
                                    const std::set<std::string>& results) {
  Excerpt excerpt;
  Sdfg& part = excerpt.sdfg_ = sdfg;
  part.body.clear();
  for (size_t i = 0; i < sdfg.body.size(); ++i) {
    if (nodes.contains(i)) {
      part.body.push_back(sdfg.body[i]);
    } else if (const Let* let = sdfg.body[i].As<Let>()) {
      part.symbols.push_back(let->symbol);
    }
  }
  ApplyLayouts(part);
  const Edges edges = EdgesOf(sdfg);
  for (const ContainerId id : sdfg.ContainerIds()) {
    using enum Role;
    const Container& whole = sdfg[id];
    if (whole.role == kConstant || whole.role == kLocal) continue;
    const auto found = edges.find(whole.name);
    const Edge edge = found == edges.end() ? Edge() : found->second;
    Role& role = part[id].role;
    if (Meets(edge.writers, nodes)) {
      const bool stays_inside = !IsResult(edge, nodes) &&
                                !results.contains(whole.name) &&
                                std::ranges::includes(nodes, edge.writers);
      role = stays_inside ? kTemporary : kInOut;
    } else if (role != kFault) {
      role = Meets(edge.readers, nodes) ? kInput : kTemporary;
    }
    if (role == kInput || whole.role == kInOut) {
      excerpt.given_.insert(whole.name);
    }
    part[id].constant.reset();
    excerpt.orders_[whole.name] = whole.Order();
  }
  part.RemoveUnusedContainers();
  RemoveUnusedSymbols(part);
  AddSizeInputs(part);
  RETURN_IF_ERROR(PlanArena(part));
  RETURN_IF_ERROR(Validate(part));
  for (int i = 0; const ContainerId id : part.Inputs()) {
    if (part[id].role == Role::kInOut) excerpt.results_[part[id].name] = i;
    ++i;
  }
  return excerpt;
}

std::vector<Array> Excerpt::Inputs(bool are_tame) const {
  std::vector<Array> inputs;
  for (const ContainerId id : sdfg_.Inputs()) {
    const Container& input = sdfg_[id];
    const std::vector<int64_t> shape = TypicalShape(input);
    if (!given_.contains(input.name)) {
      inputs.emplace_back(input.dtype, shape);
      continue;
    }
    const std::vector<int>& order = orders_.at(input.name);
    Array values = RandomArray(input.dtype, Permuted(shape, Inverse(order)),
                               std::hash<std::string>()(input.name));
    if (are_tame) Tame(values);
    inputs.push_back(Transposed(values, order));
  }
  return inputs;
}

Array Excerpt::Zeros(int input) const {
  const Container& container = sdfg_[sdfg_.Inputs()[input]];
  return {container.dtype, TypicalShape(container)};
}

bool Excerpt::IsRepeatable() const {
  return std::ranges::none_of(
      given_, [&](const std::string& name) { return results_.contains(name); });
}

Array Excerpt::AsDeclared(int input, const Array& value) const {
  return Transposed(value,
                    Inverse(orders_.at(sdfg_[sdfg_.Inputs()[input]].name)));
}

absl::StatusOr<std::array<Excerpt, 2>> MatchingExcerpts(
    const Sdfg& first, const Sdfg& second,
    absl::Span<const SourceLocation> places) {
  std::array<Side, 2> sides = {Side(first, places), Side(second, places)};
  while (MatchResults(sides[0], sides[1]) || MatchResults(sides[1], sides[0]) ||
         MatchAnInput(sides)) {
  }
  std::set<std::string> results;
  for (const Side& side : sides) {
    for (const auto& [name, edge] : side.edges) {
      if (IsResult(edge, side.nodes)) results.insert(name);
    }
  }
  std::array<Excerpt, 2> excerpts;
  ASSIGN_OR_RETURN(excerpts[0], Excerpt::Of(first, sides[0].nodes, results));
  ASSIGN_OR_RETURN(excerpts[1], Excerpt::Of(second, sides[1].nodes, results));
  return excerpts;
}

}  // namespace polyloom
