#include "codegen/library/faults.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sdfg/traverse.h"

namespace polyloom::library {
namespace {

// Moving the arena by this much changes no alignment.
constexpr int64_t kBytesOfFlags = 256;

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

// As a fault, it is cleared before each call. As one of the last, it never
// gives the message.
ContainerId AddFlag(Sdfg& sdfg, std::string name, int64_t offset) {
  return sdfg.Add({.name = std::move(name),
                   .dtype = DType::kBool,
                   .role = Role::kFault,
                   .layout = {.arena_offset = SymInt(offset)}});
}

void EndAt(ContainerId flag, While& loop) {
  loop.condition = Scalar::Apply(
      ScalarOp::kAnd,
      {loop.condition, Scalar::Apply(ScalarOp::kNot, {Read(flag)})});
}

bool NeedsWholeBlock(const Node& node) {
  return node.As<Barrier>() != nullptr || IsOnGpuThreads(node);
}

struct Scope {
  bool is_in_map = false;
  // Of a GPU, with both checks and loops.
  bool is_in_kernel = false;
};

// The threads of a block must agree on when a loop around their barriers ends.
// So the checks in a kernel with loops leave the flag alone. They raise a
// second one, which a thread's own loops poll, and the first follows after the
// kernel.
class Rewriter {
 public:
  Rewriter(Sdfg& sdfg, Device device)
      : sdfg_(sdfg), device_(device), flag_(AddFlag(sdfg, "any_fault", 0)) {}

  void Append(Node node, Scope scope, Body& out) {
    if (node.As<Tasklet>() != nullptr) {
      return AppendTasklet(std::move(node), scope, out);
    }
    const bool starts_polling = device_ == Device::kGpu &&
                                !scope.is_in_kernel && IsOnGpuThreads(node) &&
                                HasWhile(node) &&
                                !FaultsOf(sdfg_, node).empty();
    if (auto* loop = node.As<While>()) {
      EndAt(flag_, *loop);
      if (scope.is_in_kernel && !Contains(loop->body, NeedsWholeBlock)) {
        EndAt(PolledFlag(), *loop);
      }
    }
    scope.is_in_map |= node.As<Map>() != nullptr;
    scope.is_in_kernel |= starts_polling;
    for (Body* body : BodiesOf(node)) {
      for (Node& inner : std::exchange(*body, {})) {
        Append(std::move(inner), scope, *body);
      }
    }
    const SourceLocation location = node.location;
    out.push_back(std::move(node));
    if (!starts_polling) return;
    const Memlet raise = {.container = flag_, .reduction = Combiner::kMax};
    out.push_back({Tasklet{raise, Read(PolledFlag())}, location});
  }

 private:
  ContainerId PolledFlag() {
    if (!polled_) polled_ = AddFlag(sdfg_, "fault_in_kernel", 1);
    return *polled_;
  }

  void AppendTasklet(Node node, Scope scope, Body& out) {
    if (FaultsOf(sdfg_, node).empty()) return out.push_back(std::move(node));
    Node twin = node;
    twin.As<Tasklet>()->output.container =
        scope.is_in_kernel ? PolledFlag() : flag_;
    if (scope.is_in_map) {
      out.insert(out.end(), {node, twin});
    } else {
      out.push_back({Map{.body = {node, twin}}, node.location});
    }
  }

  Sdfg& sdfg_;
  const Device device_;
  const ContainerId flag_;
  std::optional<ContainerId> polled_;
};

void MakeRoomForFlags(Sdfg& sdfg) {
  for (const ContainerId id : sdfg.ContainerIds()) {
    std::optional<SymInt>& offset = sdfg[id].layout.arena_offset;
    if (offset) offset = *offset + kBytesOfFlags;
  }
}

}  // namespace

void EndLoopsAtFaults(Sdfg& sdfg, Device device) {
  Body& body = sdfg.body;
  const auto end = std::find_if(body.rbegin(), body.rend(), HasWhile).base();
  const auto begin = std::find_if(body.begin(), end, [&](const Node& node) {
    return !FaultsOf(sdfg, node).empty();
  });
  if (begin == end) return;
  MakeRoomForFlags(sdfg);
  Rewriter rewriter(sdfg, device);
  Body result;
  std::move(body.begin(), begin, std::back_inserter(result));
  for (auto node = begin; node != end; ++node) {
    rewriter.Append(std::move(*node), {}, result);
  }
  std::move(end, body.end(), std::back_inserter(result));
  body = std::move(result);
}

}  // namespace polyloom::library
