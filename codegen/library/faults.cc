#include "codegen/library/faults.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "sdfg/traverse.h"

namespace polyloom::library {
namespace {

// Moving the arena by this much changes no alignment.
constexpr int64_t kBytesOfFlag = 256;

bool Contains(const Body& body, bool (*is_wanted)(const Node&)) {
  bool found = false;
  for (const Node& node : body) {
    ForEachNode(node, [&](const Node& inner) { found |= is_wanted(inner); });
  }
  return found;
}

bool IsWhile(const Node& node) { return node.As<While>() != nullptr; }

bool HasWhile(const Node& node) {
  return IsWhile(node) ||
         std::ranges::any_of(BodiesOf(node), [](const Body* body) {
           return Contains(*body, IsWhile);
         });
}

bool IsOnGpuThreads(const Node& node) {
  const Map* map = node.As<Map>();
  return map != nullptr &&
         std::ranges::any_of(map->dimensions, [](const Dimension& dimension) {
           return dimension.schedule == Schedule::kGrid ||
                  dimension.schedule == Schedule::kWarp ||
                  dimension.schedule == Schedule::kThread;
         });
}

std::vector<ContainerId> FaultsOf(const Sdfg& sdfg, const Node& node) {
  std::vector<ContainerId> ids = ContainersOf(node, Access::kWrite);
  std::erase_if(ids,
                [&](ContainerId id) { return sdfg[id].role != Role::kFault; });
  return ids;
}

Scalar Read(ContainerId flag) { return Scalar::Read({flag}, DType::kBool); }

// The flag that the loops in some part of a graph test.
struct Scope {
  ContainerId flag;
  bool may_raise = true;  // Whether the checks there raise it too.
  bool is_in_map = false;
};

class Rewriter {
 public:
  Rewriter(Sdfg& sdfg, Device device) : sdfg_(sdfg), device_(device) {}

  void Append(Node node, Scope scope, Body& out) {
    if (node.As<Tasklet>() != nullptr) {
      return AppendTasklet(std::move(node), scope, out);
    }
    if (device_ == Device::kGpu && IsOnGpuThreads(node) && HasWhile(node) &&
        !FaultsOf(sdfg_, node).empty()) {
      return AppendThreads(std::move(node), scope, out);
    }
    if (auto* loop = node.As<While>()) {
      loop->condition = Scalar::Apply(
          ScalarOp::kAnd,
          {loop->condition, Scalar::Apply(ScalarOp::kNot, {Read(scope.flag)})});
    }
    scope.is_in_map |= node.As<Map>() != nullptr;
    for (Body* body : BodiesOf(node)) Rewrite(*body, scope);
    out.push_back(std::move(node));
  }

 private:
  void Rewrite(Body& body, Scope scope) {
    for (Node& node : std::exchange(body, {})) {
      Append(std::move(node), scope, body);
    }
  }

  void AppendTasklet(Node node, Scope scope, Body& out) const {
    if (!scope.may_raise || FaultsOf(sdfg_, node).empty()) {
      return out.push_back(std::move(node));
    }
    Node twin = node;
    twin.As<Tasklet>()->output.container = scope.flag;
    if (scope.is_in_map) {
      out.insert(out.end(), {node, twin});
    } else {
      out.push_back({Map{.body = {node, twin}}, node.location});
    }
  }

  // Threads that raised and tested one flag would race. So the innermost ones
  // work on copies, and the flag learns of their faults after the kernel.
  void AppendThreads(Node node, Scope scope, Body& out) {
    const std::vector<ContainerId> faults = FaultsOf(sdfg_, node);
    const SourceLocation location = node.location;
    Map& map = *node.As<Map>();
    if (Contains(map.body, IsOnGpuThreads)) {
      Rewrite(map.body,
              {.flag = scope.flag, .may_raise = false, .is_in_map = true});
    } else {
      const ContainerId own = sdfg_.Add(
          {.name = "own_fault", .dtype = DType::kBool, .role = Role::kLocal});
      Rewrite(map.body, {.flag = own, .is_in_map = true});
      map.locals.push_back(own);
      map.body.insert(map.body.begin(),
                      {Tasklet{{own}, Read(scope.flag)}, location});
    }
    out.push_back(std::move(node));
    if (!scope.may_raise) return;
    const Memlet raise = {.container = scope.flag, .reduction = Combiner::kMax};
    for (const ContainerId fault : faults) {
      out.push_back({Tasklet{raise, Read(fault)}, location});
    }
  }

  Sdfg& sdfg_;
  Device device_;
};

// As a fault, it is cleared before each call. As the last one, it never gives
// the message.
ContainerId AddFlag(Sdfg& sdfg) {
  for (const ContainerId id : sdfg.ContainerIds()) {
    std::optional<SymInt>& offset = sdfg[id].layout.arena_offset;
    if (offset) offset = *offset + kBytesOfFlag;
  }
  return sdfg.Add({.name = "any_fault",
                   .dtype = DType::kBool,
                   .role = Role::kFault,
                   .layout = {.arena_offset = SymInt(0)}});
}

}  // namespace

void EndLoopsAtFaults(Sdfg& sdfg, Device device) {
  Body& body = sdfg.body;
  const auto end = std::find_if(body.rbegin(), body.rend(), HasWhile).base();
  const auto begin = std::find_if(body.begin(), end, [&](const Node& node) {
    return !FaultsOf(sdfg, node).empty();
  });
  if (begin == end) return;
  const ContainerId flag = AddFlag(sdfg);
  Rewriter rewriter(sdfg, device);
  Body result;
  std::move(body.begin(), begin, std::back_inserter(result));
  for (auto node = begin; node != end; ++node) {
    rewriter.Append(std::move(*node), {.flag = flag}, result);
  }
  std::move(end, body.end(), std::back_inserter(result));
  body = std::move(result);
}

}  // namespace polyloom::library
