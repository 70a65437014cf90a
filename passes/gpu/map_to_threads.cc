#include "passes/gpu/map_to_threads.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/gpu/band.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/touches.h"
#include "passes/polyhedral/satisfiable.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// The driver reserves a thread's stack for every thread that could be resident.
constexpr int64_t kLargestLocalBytes = 1024;
// One thread takes some tens of microseconds for this many points.
constexpr double kPointsWorthARemark = 512;

// The symbols that `root` binds, in it and below it, each name once.
std::vector<Symbol> BoundIn(const Node& root) {
  std::vector<Symbol> symbols;
  ForEachNode(root, [&](const Node& node) {
    for (Symbol& symbol : BoundBy(node)) {
      const auto known = std::ranges::find(symbols, symbol.name, &Symbol::name);
      if (known == symbols.end()) {
        symbols.push_back(std::move(symbol));
      } else if (*known != symbol) {
        *known = {symbol.name};
      }
    }
  });
  return symbols;
}

// The accesses of `node` to the containers that it reduces into.
std::vector<Touch> TouchesOfResults(const Sdfg& sdfg, const Node& node) {
  absl::flat_hash_set<ContainerId> results;
  ForEachMemlet(node, [&](const Memlet& memlet, Access) {
    if (memlet.reduction) results.insert(memlet.container);
  });
  std::vector<Touch> touches = TouchesIn(sdfg, node);
  std::erase_if(touches, [&](const Touch& touch) {
    return !results.contains(touch.container);
  });
  return touches;
}

// The dimensions of `band`, which starts at `node`, that threads can share.
// Iterations of a map meet only in reductions, so isl is asked only of those.
Dimensions ParallelDimensions(Solver& solver, const Sdfg& sdfg,
                              const Node& node, const Band& band) {
  const auto promised = std::ranges::find_if_not(band.dimensions, IsThreaded,
                                                 &Dimension::schedule);
  Dimensions parallel(band.dimensions.begin(), promised);
  Dimensions others(promised, band.dimensions.end());
  std::vector<Symbol> varying = BoundIn(node);
  for (const Dimension& fixed : parallel) std::erase(varying, fixed.iterator);

  const std::vector<Touch> touches = TouchesOfResults(sdfg, node);
  for (size_t i = 0; i < touches.size(); ++i) {
    for (size_t j = i; j < touches.size(); ++j) {
      std::erase_if(others, [&](const Dimension& dimension) {
        return MayMeetAcross(solver, touches[i], touches[j], varying,
                             dimension.iterator);
      });
    }
  }
  std::erase_if(others, [&](const Dimension& dimension) {
    return !HasBox(band.dimensions, dimension);
  });
  // A promise holds only within one iteration of the dimensions before it.
  parallel.erase(std::ranges::find_if_not(parallel,
                                          [&](const Dimension& dimension) {
                                            return HasBox(band.dimensions,
                                                          dimension);
                                          }),
                 parallel.end());
  if (std::ssize(parallel) == promised - band.dimensions.begin()) {
    parallel.insert(parallel.end(), others.begin(), others.end());
  }
  return parallel;
}

// The tasklet of `body` that runs most often, or the last of those.
struct Hottest {
  const Tasklet* tasklet = nullptr;
  double runs = 0;

  void Search(const Body& body, double outer) {
    for (const Node& node : body) {
      double inner = outer;
      if (const auto* loop = node.As<Loop>()) {
        inner *= static_cast<double>(std::max<int64_t>(
            Typical(CeilDiv(loop->end - loop->begin, loop->step)), 1));
      } else if (const auto* map = node.As<Map>()) {
        inner *= static_cast<double>(Typical(Max(CountOf(map->dimensions), 1)));
      } else if (node.As<Tasklet>() != nullptr && outer >= runs) {
        *this = {node.As<Tasklet>(), outer};
      }
      for (const Body* each : BodiesOf(node)) Search(*each, inner);
    }
  }
};

class Mapper {
 public:
  Mapper(Sdfg& sdfg, const Options& options) : sdfg_(sdfg), options_(options) {}

  void Run(Body& body) {
    Body mapped;
    Body serial;
    for (Node& node : body) {
      const bool stays = IsKernel(node) || RunsOnHost(node) ||
                         node.As<Let>() != nullptr ||
                         node.As<LibraryNode>() != nullptr;
      std::optional<Node> next = stays ? node : MapBand(node);
      if (!next) {
        serial.push_back(std::move(node));
        continue;
      }
      Append(mapped, InOneThread(std::exchange(serial, {})));
      mapped.push_back(*std::move(next));
    }
    Append(mapped, InOneThread(std::move(serial)));
    body = std::move(mapped);
  }

 private:
  std::optional<Node> MapBand(const Node& node) {
    Band band = BandOf(node);
    Dimensions parallel = ParallelDimensions(solver_, sdfg_, node, band);
    if (parallel.empty()) return std::nullopt;
    Hottest hottest;
    hottest.Search(band.body, 1);
    if (hottest.tasklet != nullptr) {
      SortForThreads(sdfg_, *hottest.tasklet, parallel);
    }
    const Box box = BoxAround(band.dimensions, parallel);
    Dimensions serial = band.dimensions;
    std::erase_if(serial, [&](const Dimension& dimension) {
      return Contains(parallel, dimension);
    });

    std::vector<SymInt> early;
    std::vector<SymInt> late;
    const Predicate guard = box.guard && band.guard;
    for (const SymInt& condition : guard.conditions()) {
      (UsesAny(condition, serial) ? late : early).push_back(condition);
    }
    Body body = If(Predicate(late), std::move(band.body));
    if (!serial.empty() || !band.locals.empty()) {
      body = {MapNode(serial, std::move(body), std::move(band.locals))};
    }
    body = Substituted(If(Predicate(early), std::move(body)), box.iterators);
    return InThreads(box.dimensions, std::move(body), node.location);
  }

  Body InOneThread(Body body) {
    if (body.empty()) return {};
    for (const Node& node : body) {
      Hottest hottest;
      hottest.Search({node}, 1);
      if (hottest.runs < kPointsWorthARemark) continue;
      options_.remarks.Refused(
          node.location,
          Unsupported("it runs in one thread of the GPU, since "
                      "its iterations may depend on each other"));
    }
    const SourceLocation location = body.front().location;
    return {InThreads({}, std::move(body), location)};
  }

  Node InThreads(const Dimensions& box, Body body,
                 const SourceLocation& location) {
    for (Node& root : body) {
      EditEachNode(root, [&](Node& node) {
        Map* map = node.As<Map>();
        if (map == nullptr) return;
        for (Dimension& dimension : map->dimensions) {
          if (dimension.schedule != Schedule::kUnrolled) {
            dimension.schedule = Schedule::kSequential;
          }
        }
        MoveLargeLocalsToArena(node, box);
      });
    }
    Node kernel = ThreadPerPoint(box, std::move(body), {}, options_);
    kernel.location = location;
    return kernel;
  }

  // Each point of `box` gets a copy. They are interleaved, so that the accesses
  // of a warp coalesce.
  void MoveLargeLocalsToArena(Node& node, const Dimensions& box) {
    if (!CanSizeTemporary(sdfg_, box)) return;
    absl::flat_hash_set<ContainerId> moved;
    std::erase_if(node.As<Map>()->locals, [&](ContainerId id) {
      Container& local = sdfg_[id];
      if (Typical(local.ByteCount()) <= kLargestLocalBytes) return false;
      local.role = Role::kTemporary;
      local.layout = {};
      for (const Dimension& each : box) local.shape.push_back(each.end);
      return moved.insert(id).second;
    });
    if (moved.empty()) return;
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      if (!moved.contains(memlet.container)) return;
      for (const Dimension& each : box) {
        memlet.subscripts.emplace_back(each.iterator);
      }
    });
  }

  Sdfg& sdfg_;
  const Options& options_;
  Solver solver_;
};

void Clear(Body& body) {
  std::erase_if(body, [](const Node& node) {
    return node.As<Barrier>() != nullptr || node.As<Sync>() != nullptr ||
           node.As<Prefetch>() != nullptr;
  });
  for (Node& node : body) {
    for (Body* inner : BodiesOf(node)) Clear(*inner);
    Map* map = node.As<Map>();
    if (map == nullptr) continue;
    for (Dimension& dimension : map->dimensions) {
      if (dimension.schedule >= Schedule::kGrid) {
        dimension.schedule = Schedule::kSequential;
      }
    }
  }
}

}  // namespace

void ClearMapping(Sdfg& sdfg) {
  Clear(sdfg.body);
  for (const ContainerId id : sdfg.ContainerIds()) {
    sdfg[id].layout.storage = Storage::kDefault;
    sdfg[id].layout.is_streamed = false;
  }
}

void MapToThreads(Sdfg& sdfg, const Options& options) {
  RewriteHostBodies(
      sdfg, [&](Body& body) { Mapper(sdfg, options).Run(body); },
      options.remarks);
}

}  // namespace polyloom::gpu
