#include "passes/cpu/parallelize_maps.h"

#include <algorithm>
#include <utility>

#include "passes/analysis/nest.h"
#include "passes/analysis/sources.h"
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

void RemarkOnMap(const Node& node, bool is_shared, const Remarks& remarks) {
  if (!remarks.wants_all()) return;
  const auto tasks =
      static_cast<double>(TypicalCount(node.As<Map>()->dimensions));
  for (const SourceLocation& location : SourcesOf(node)) {
    remarks.Missed(Topic::kVectorized, location,
                   "loops that take an index from data, or run in order, are "
                   "left to the C compiler");
    if (UsesThreads(node)) {
      remarks.Done(Topic::kParallel, location, About(tasks),
                   " tasks for the threads");
    } else {
      remarks.Missed(Topic::kParallel, location,
                     is_shared
                         ? "too little work for threads"
                         : "its iterations accumulate into the same results");
    }
  }
}

}  // namespace

void ParallelizeMaps(Sdfg& sdfg, const Remarks& remarks) {
  for (Node& node : sdfg.body) {
    Map* map = node.As<Map>();
    if (map == nullptr || AsNest(node) || IsScheduled(node)) continue;
    const SymInt work = EstimateWork(sdfg, node).total;
    const Schedule threads = ParallelIfWorthwhile(work);
    SinkBelowLets(*map);
    const bool is_shared = !ReducesAcrossIterations(sdfg, node);
    for (Dimension& dimension : map->dimensions) {
      if (is_shared) dimension.schedule = threads;
    }
    RemarkOnMap(node, is_shared,
                remarks.For(static_cast<double>(Typical(work))));
  }
}

}  // namespace polyloom
