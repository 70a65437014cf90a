#include "passes/cpu/parallelize_maps.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "passes/analysis/nest.h"
#include "passes/analysis/sources.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/traverse.h"
#include "sdfg/work.h"

namespace polyloom {
namespace {

constexpr int64_t kStrip = 128;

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

bool IsNested(const Body& body) {
  return std::ranges::any_of(
      body, [](const Node& node) { return !BodiesOf(node).empty(); });
}

// Whether all values of `lane` take one path through `node`, and write side by
// side. So they do in a gather or a scatter of rows, and in a scan of columns.
bool RunsInStep(const Sdfg& sdfg, const Node& node, const Symbol& lane) {
  const auto is_local = [&](ContainerId id) {
    return sdfg[id].role == Role::kLocal;
  };
  if (const auto* tasklet = node.As<Tasklet>()) {
    const Memlet& output = tasklet->output;
    const SymInt offset = sdfg[output.container].Offset(output.subscripts);
    return is_local(output.container) ? output.subscripts.empty()
                                      : Coefficient(offset, lane.name) == 1;
  }
  if (const auto* loop = node.As<Loop>()) {
    return !Uses(loop->begin, lane.name) && !Uses(loop->end, lane.name) &&
           std::ranges::all_of(loop->body, [&](const Node& inner) {
             return RunsInStep(sdfg, inner, lane);
           });
  }
  return node.As<Let>() != nullptr &&
         std::ranges::count(FreeSymbols(node), lane) == 0 &&
         std::ranges::none_of(ContainersOf(node), is_local);
}

void SinkToTasklets(const Dimension& dimension, Body& body) {
  for (Node& node : body) {
    if (auto* loop = node.As<Loop>()) SinkToTasklets(dimension, loop->body);
    if (node.As<Tasklet>() != nullptr) node = MapNode({dimension}, {node});
  }
}

// A known extent gets a power of two of equal strips, which threads share
// evenly.
int64_t StripLength(const Dimension& dimension) {
  const int64_t extent = dimension.extent().AsConstant().value_or(0);
  if (extent <= kStrip) return kStrip;
  const auto strips = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(extent / kStrip)));
  return RoundUp(CeilQuotient(extent, strips), kStrip / 8);
}

// Makes the last dimension run over strips, and returns one over a strip.
Dimension SplitIntoStrips(const Sdfg& sdfg, Map& map) {
  Dimension inner = map.dimensions.back();
  const int64_t length = StripLength(inner);
  map.dimensions.back() = FreshDimension(sdfg, inner.iterator.name + "_strip",
                                         CeilDiv(inner.extent(), length));
  inner.begin = inner.begin + length * SymInt(map.dimensions.back().iterator);
  inner.end = Min(inner.end, inner.begin + length);
  return inner;
}

// Moves the last dimension inside the lets and loops, where it runs in vectors.
// Around a loop, strips of it stay outside for the threads.
void SinkLastDimension(Sdfg& sdfg, Node& node) {
  Map& map = *node.As<Map>();
  if (map.locals.empty() && !IsNested(map.body)) {
    SinkToTasklets(map.dimensions.back(), map.body);
    map.dimensions.pop_back();
    return;
  }
  for (const ContainerId id : map.locals)
    sdfg[id].shape = {StripLength(map.dimensions.back())};
  const Dimension lane = SplitIntoStrips(sdfg, map);
  EditEachMemlet(node, [&](Memlet& memlet, Access) {
    if (sdfg[memlet.container].role == Role::kLocal) {
      memlet.subscripts = {lane.iterator - lane.begin};
    }
  });
  SinkToTasklets(lane, map.body);
}

void MakeInnerLoop(Sdfg& sdfg, Node& node) {
  Map& map = *node.As<Map>();
  if (map.dimensions.empty()) return;
  if (std::ranges::all_of(map.body, [&](const Node& inner) {
        return RunsInStep(sdfg, inner, map.dimensions.back().iterator);
      })) {
    SinkLastDimension(sdfg, node);
  } else if (map.dimensions.size() > 1 && map.locals.empty() &&
             !IsNested(map.body)) {
    // A thread finds a task's iterators by division: too much for one element.
    const Dimension inner = SplitIntoStrips(sdfg, map);
    map.body = {MapNode({inner}, std::move(map.body))};
  }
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
    MakeInnerLoop(sdfg, node);
    const bool is_shared = !ReducesAcrossIterations(sdfg, node);
    for (Dimension& dimension : map->dimensions) {
      if (is_shared) dimension.schedule = threads;
    }
    RemarkOnMap(node, is_shared,
                remarks.For(static_cast<double>(Typical(work))));
  }
}

}  // namespace polyloom
