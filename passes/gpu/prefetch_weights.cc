#include "passes/gpu/prefetch_weights.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/append.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

constexpr int kFirstSmToStartEarly = 90;
constexpr int64_t kLineBytes = 128;
// Of one constant. More would push the running kernel's data out of the cache,
// and the blocks that ask for it would not have started yet.
constexpr int64_t kMostLines = (int64_t{16} << 20) / kLineBytes;
constexpr int64_t kMostLinesOfThread = 8;

// Adds the constants of which a read in `node` has a point for at least half of
// the elements. That leaves out a table of which a gather takes a few rows.
void FindWeights(const Sdfg& sdfg, const Node& node, Dimensions around,
                 std::vector<ContainerId>& weights) {
  if (const Map* map = node.As<Map>()) Append(around, map->dimensions);
  if (const Loop* loop = node.As<Loop>()) {
    around.push_back(
        {loop->iterator, 0, CeilDiv(loop->end - loop->begin, loop->step)});
  }
  for (const Body* body : BodiesOf(node)) {
    for (const Node& inner : *body) FindWeights(sdfg, inner, around, weights);
  }
  if (node.As<Tasklet>() == nullptr) return;
  ForEachMemlet(node, [&](const Memlet& read, Access) {
    const Container& container = sdfg[read.container];
    if (container.role != Role::kConstant) return;
    Dimensions used = around;
    std::erase_if(used, [&](const Dimension& x) { return !Uses(read, x); });
    if (2 * TypicalCount(used) >= Typical(Product(container.shape))) {
      PositionAfterAdding(weights, read.container);
    }
  });
}

int64_t ThreadsOf(const Node& kernel) {
  int64_t threads = 0;
  ForEachNode(kernel, [&](const Node& node) {
    if (!IsThreadMap(node)) return;
    Dimensions own = node.As<Map>()->dimensions;
    std::erase_if(own, [](const Dimension& x) {
      return x.schedule != Schedule::kWarp && x.schedule != Schedule::kThread;
    });
    threads = std::max(threads, TypicalCount(own));
  });
  return threads;
}

// The number of a block, in the order in which blocks start.
SymInt NumberOf(const Dimensions& grid) {
  SymInt number = 0;
  for (const Dimension& x : grid) {
    number = number * x.extent() + x.iterator - x.begin;
  }
  return number;
}

// A thread's part of its block's share of `id`.
Body PrefetchShare(const Sdfg& sdfg, ContainerId id, const Node& kernel,
                   const Dimension& thread) {
  const Dimensions& grid = kernel.As<Map>()->dimensions;
  const Container& weights = sdfg[id];
  const int64_t threads = Typical(thread.end);
  const int64_t lines = Typical(CeilDiv(weights.ByteCount(), kLineBytes));
  const int64_t share = std::min(
      Typical(CeilDiv(lines, std::max<int64_t>(TypicalCount(grid), 1))),
      kMostLinesOfThread * threads);
  const Dimension turn =
      NewDimension("turn", CeilDiv(share, threads), Schedule::kUnrolled);
  const SymInt place = turn.iterator * threads + thread.iterator;
  const SymInt line = NumberOf(grid) * share + place;
  const Prefetch prefetch = {{id, Indices(weights.shape.size(), 0)},
                             line * (kLineBytes / ByteSize(weights.dtype))};
  return Over({turn},
              If(Less(place, share) && Less(line, std::min(lines, kMostLines)),
                 {{prefetch, kernel.location}}));
}

void PrefetchIn(const Sdfg& sdfg, Node& kernel) {
  std::vector<ContainerId> weights;
  FindWeights(sdfg, kernel, {}, weights);
  std::erase_if(weights,
                [&](ContainerId id) { return sdfg[id].ByteCount() == 0; });
  const int64_t threads = ThreadsOf(kernel);
  if (weights.empty() || threads == 0) return;
  const Dimension thread = NewDimension("t", threads, Schedule::kThread);
  Body step;
  for (const ContainerId id : weights) {
    Append(step, PrefetchShare(sdfg, id, kernel, thread));
  }
  Body& body = kernel.As<Map>()->body;
  body.insert(body.begin(), ThreadMap({thread}, std::move(step)));
}

}  // namespace

void PrefetchWeights(Sdfg& sdfg, const Options& options) {
  // Only after the passes does a check on the device allow early starts.
  if (options.target.sm < kFirstSmToStartEarly) return;
  // A kernel in a loop finds its weights in the cache.
  for (Node& node : sdfg.body) {
    // Behind a branch on the thread, ptxas would serialize a group's products.
    if (IsKernel(node) && !HasSchedule(node, Schedule::kGroupMatrix)) {
      PrefetchIn(sdfg, node);
    }
  }
  NameIterators(sdfg);
}

}  // namespace polyloom::gpu
