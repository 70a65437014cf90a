#include "passes/cpu/parallelize_maps.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "passes/analysis/nest.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// In scalar operations; some tens of microseconds.
constexpr double kWorkThatPaysForBalance = 1 << 20;

bool IsScheduled(const Node& node) {
  bool found = false;
  ForEachNode(node, [&](const Node& inner) {
    const Map* map = inner.As<Map>();
    found =
        found || (map != nullptr &&
                  std::ranges::any_of(map->dimensions, [](const Dimension& d) {
                    return d.schedule != Schedule::kSequential;
                  }));
  });
  return found;
}

// In scalar operations.
double Work(const Node& node) {
  if (const auto* tasklet = node.As<Tasklet>()) {
    return static_cast<double>(PostOrder(tasklet->value).size() + 1);
  }
  double work = 0;
  for (const Body* body : BodiesOf(node)) {
    for (const Node& child : *body) work += Work(child);
  }
  if (const auto* loop = node.As<Loop>()) {
    work *= static_cast<double>(
        Typical(CeilDiv(loop->end - loop->begin, loop->step)));
  } else if (const auto* map = node.As<Map>()) {
    for (const Dimension& dimension : map->dimensions) {
      work *= static_cast<double>(
          std::max<int64_t>(1, Typical(dimension.extent())));
    }
  }
  return work;
}

bool ReducesAcrossIterations(const Sdfg& sdfg, const Node& node) {
  bool found = false;
  ForEachMemlet(node, [&](const Memlet& memlet, Access) {
    found = found ||
            (memlet.reduction && sdfg[memlet.container].role != Role::kLocal);
  });
  return found;
}

// Moves the last dimension inside the lets that do not use it, so that a whole
// row is gathered at a time.
void SinkBelowLets(Map& map) {
  const auto rest = std::ranges::find_if(
      map.body, [](const Node& node) { return node.As<Let>() == nullptr; });
  if (rest == map.body.begin() || map.dimensions.empty() || !map.locals.empty())
    return;
  const Dimension last = map.dimensions.back();
  if (std::any_of(map.body.begin(), rest, [&](const Node& let) {
        return std::ranges::count(FreeSymbols(let), last.iterator) > 0;
      })) {
    return;
  }
  Node row = MapNode({last}, {rest, map.body.end()});
  map.body.erase(rest, map.body.end());
  map.body.push_back(std::move(row));
  map.dimensions.pop_back();
}

}  // namespace

void ParallelizeMaps(Sdfg& sdfg) {
  for (Node& node : sdfg.body) {
    Map* map = node.As<Map>();
    if (map == nullptr || AsNest(node) || IsScheduled(node)) continue;
    const Schedule threads = ParallelIfWorthwhile(Work(node));
    SinkBelowLets(*map);
    if (!ReducesAcrossIterations(sdfg, node)) {
      for (Dimension& dimension : map->dimensions) dimension.schedule = threads;
    }
  }
}

void BalanceKernels(Sdfg& sdfg) {
  for (Node& node : sdfg.body) {
    Map* map = node.As<Map>();
    if (map == nullptr || !UsesThreads(node) ||
        Work(node) < kWorkThatPaysForBalance) {
      continue;
    }
    for (Dimension& dimension : map->dimensions) {
      if (IsThreaded(dimension.schedule)) {
        dimension.schedule = Schedule::kBalanced;
      }
    }
  }
}

}  // namespace polyloom
