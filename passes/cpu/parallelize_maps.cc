#include "passes/cpu/parallelize_maps.h"

#include <algorithm>
#include <utility>

#include "passes/analysis/nest.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/traverse.h"
#include "sdfg/work.h"

namespace polyloom {
namespace {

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
    const Schedule threads =
        ParallelIfWorthwhile(EstimateWork(sdfg, node).total);
    SinkBelowLets(*map);
    if (!ReducesAcrossIterations(sdfg, node)) {
      for (Dimension& dimension : map->dimensions) dimension.schedule = threads;
    }
  }
}

}  // namespace polyloom
