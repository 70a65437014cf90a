#include "passes/gpu/lower_to_threads.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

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

void SlicePerThreadLocals(Sdfg& sdfg) {
  const auto is_per_thread = [&](ContainerId id) {
    return sdfg[id].layout.storage == Storage::kPerThread;
  };
  for (Node& node : sdfg.body) {
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      if (is_per_thread(memlet.container)) memlet.subscripts.front() = 0;
    });
  }
  for (const ContainerId id : sdfg.ContainerIds()) {
    if (is_per_thread(id)) sdfg[id].shape.front() = 1;
  }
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
  StageVectorAccesses(sdfg);
  for (Node& node : sdfg.body) {
    EditEachNode(node, [&](Node& inner) { StoreFaults(sdfg, inner); });
  }
}

}  // namespace polyloom::gpu
