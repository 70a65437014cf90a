#include "passes/gpu/lower_to_threads.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/vector_accesses.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

enum class Level : uint8_t { kGrid, kThreads, kVector, kSerial };

Level LevelOf(const Dimension& dimension) {
  switch (dimension.schedule) {
    case Schedule::kGrid:
      return Level::kGrid;
    case Schedule::kWarp:
    case Schedule::kThread:
      return Level::kThreads;
    case Schedule::kVector:
    case Schedule::kAsync:
      return Level::kVector;
    default:
      return Level::kSerial;
  }
}

// Moves the dimensions behind the first level into a map of their own.
void SplitOffInnerLevels(Node& node) {
  Map* map = node.As<Map>();
  if (map == nullptr || map->dimensions.empty()) return;
  std::vector<Dimension>& dimensions = map->dimensions;
  const auto rest = std::ranges::find_if(dimensions, [&](const auto& other) {
    return LevelOf(other) != LevelOf(dimensions.front());
  });
  if (rest == dimensions.end()) return;
  Map inner = {
      {rest, dimensions.end()}, std::move(map->body), std::move(map->locals)};
  dimensions.erase(rest, dimensions.end());
  map->locals.clear();
  map->body = {{std::move(inner), node.location}};
}

// Outside kernels one thread does the work of all.
void Serialize(Sdfg& sdfg, Node& node) {
  EditEachNode(node, [&](Node& inner) {
    Map* map = inner.As<Map>();
    if (map == nullptr) return;
    for (Dimension& dimension : map->dimensions) {
      if (LevelOf(dimension) <= Level::kThreads) {
        dimension.schedule = Schedule::kSequential;
      }
    }
    for (const ContainerId id : map->locals) {
      sdfg[id].layout.storage = Storage::kDefault;
    }
  });
}

void SerializeOutsideKernels(Sdfg& sdfg, Body& body) {
  for (Node& node : body) {
    if (node.As<Map>() != nullptr && !IsKernel(node)) Serialize(sdfg, node);
    if (node.As<Map>() != nullptr) continue;
    for (Body* inner : BodiesOf(node)) SerializeOutsideKernels(sdfg, *inner);
  }
}

bool IsPerThread(const Sdfg& sdfg, ContainerId id) {
  return sdfg[id].layout.storage == Storage::kPerThread;
}

void SliceIn(const Sdfg& sdfg, Node& root) {
  EditEachNode(root, [&](Node& node) {
    auto* copy = node.As<Tasklet>();
    if (copy != nullptr && copy->value.op() == ScalarOp::kRead &&
        IsPerThread(sdfg, copy->value.memlet().container) &&
        IsPerThread(sdfg, copy->output.container) &&
        copy->value.memlet().subscripts[0] != copy->output.subscripts[0]) {
      copy->output.subscripts.front() = 0;
      return;
    }
    // Only the node's own memlets: those inside it get their turn.
    std::vector<Body> bodies;
    for (Body* body : BodiesOf(node))
      bodies.push_back(std::exchange(*body, {}));
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      if (IsPerThread(sdfg, memlet.container)) memlet.subscripts.front() = 0;
    });
    for (size_t i = 0; Body* body : BodiesOf(node))
      *body = std::move(bodies[i++]);
  });
}

void SlicePerThreadLocals(Sdfg& sdfg) {
  for (Node& node : sdfg.body) SliceIn(sdfg, node);
  for (const ContainerId id : sdfg.ContainerIds()) {
    if (IsPerThread(sdfg, id)) sdfg[id].shape.front() = 1;
  }
}

// What the loader runs of `body`, or else what the others do.
Body PartOf(Body body, bool is_loader) {
  std::erase_if(body, [&](Node& node) {
    CHECK(node.As<Barrier>() == nullptr) << "the loader would miss it";
    if (const Sync* sync = node.As<Sync>()) {
      return is_loader != (sync->kind == Sync::Kind::kSlotFree ||
                           sync->kind == Sync::Kind::kSlotSent);
    }
    if (Map* map = node.As<Map>()) {
      if (is_loader) map->dimensions.clear();
      return is_loader != HasSchedule(node, Schedule::kBulk);
    }
    const std::vector<Body*> bodies = BodiesOf(node);
    for (Body* inner : bodies) *inner = PartOf(std::move(*inner), is_loader);
    return !bodies.empty() && std::ranges::all_of(bodies, &Body::empty);
  });
  return body;
}

// One thread of a further warp takes over the bulk copies, and runs ahead.
void SplitOffLoader(Node& node) {
  if (!IsKernel(node) || !HasSchedule(node, Schedule::kBulk)) return;
  int64_t workers = 0;
  ForEachNode(node, [&](const Node& inner) {
    if (!IsThreadMap(inner)) return;
    workers = std::max(workers, TypicalCount(inner.As<Map>()->dimensions));
  });
  const int64_t warps = workers / kWarpSize;
  const Dimension role = NewDimension("role", warps + 1, Schedule::kThread);
  const Dimension lane = NewDimension("lane", kWarpSize, Schedule::kThread);
  Body& body = node.As<Map>()->body;
  // Prefetches stay first, where they precede the wait for the kernel before.
  const auto work = std::ranges::find_if_not(body, OnlyPrefetches);
  const Body both(work, body.end());
  Branch roles = {Scalar::Holds(Less(role.iterator, warps)),
                  PartOf(both, false),
                  If(LessEqual(lane.iterator, 0), PartOf(both, true))};
  body.erase(work, body.end());
  body.push_back(ThreadMap({role, lane}, {{std::move(roles), node.location}}));
}

void StoreFaults(const Sdfg& sdfg, Node& node) {
  const auto* tasklet = node.As<Tasklet>();
  if (tasklet == nullptr) return;
  const Memlet& output = tasklet->output;
  if (sdfg[output.container].role != Role::kFault ||
      (output.reduction != Combiner::kMax &&
       output.reduction != Combiner::kAdd)) {
    return;
  }
  const Scalar is_raised = Guard(output.predicate, tasklet->value,
                                 Scalar::Of(Literal::Int(DType::kBool, 0)));
  const Tasklet raise = {{output.container},
                         Scalar::Of(Literal::Int(DType::kBool, 1))};
  node.content = Branch{is_raised, {{raise, node.location}}};
}

}  // namespace

void LowerToThreads(Sdfg& sdfg) {
  SerializeOutsideKernels(sdfg, sdfg.body);
  SlicePerThreadLocals(sdfg);
  for (Node& node : sdfg.body) EditEachNode(node, SplitOffInnerLevels);
  for (Node& node : sdfg.body) EditEachNode(node, SplitOffLoader);
  StageVectorAccesses(sdfg);
  for (Node& node : sdfg.body) {
    EditEachNode(node, [&](Node& inner) { StoreFaults(sdfg, inner); });
  }
}

}  // namespace polyloom::gpu
