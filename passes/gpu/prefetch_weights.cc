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

// Adds the constants and inputs of which a read in `node` has a point for at
// least half of the elements. That leaves out a table of which a gather takes a
// few rows.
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
    if ((container.role != Role::kConstant && container.role != Role::kInput) ||
        !container.ByteCount().AsConstant()) {
      return;
    }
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
  const int64_t end = std::min(lines, kMostLines);
  const auto prefetch = [&](const SymInt& line) -> Body {
    return {{Prefetch{{id, Indices(weights.shape.size(), 0)},
                      line * (kLineBytes / ByteSize(weights.dtype))},
             kernel.location}};
  };
  const SymInt line = NumberOf(grid) * share + place;
  // Behind a branch on the thread, ptxas would serialize a group's products. So
  // there, spare threads take other lines. All on one line would be slow.
  return Over({turn},
              HasSchedule(kernel, Schedule::kGroupMatrix)
                  ? prefetch(Mod(line, end))
                  : If(Less(place, share) && Less(line, end), prefetch(line)));
}

// Its later blocks would ask for what the earlier ones have read.
bool IsBoundByProducts(const Node& kernel, const GpuTarget& target) {
  return HasSchedule(kernel, Schedule::kGroupMatrix) &&
         TypicalCount(kernel.As<Map>()->dimensions) >
             2 * target.multiprocessors;
}

void PrefetchIn(const Sdfg& sdfg, const std::vector<ContainerId>& weights,
                Node& kernel) {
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
  if (options.target.sm < kFirstSmToStartEarly) return;
  std::vector<ContainerId> touched;
  for (Node& node : sdfg.body) {
    // A kernel in a loop finds its weights in the cache.
    if (IsKernel(node) && !IsBoundByProducts(node, options.target)) {
      std::vector<ContainerId> weights;
      FindWeights(sdfg, node, {}, weights);
      // Under torch.compile the weights are inputs too. The other inputs are
      // mostly those of the first kernel.
      std::erase_if(weights, [&](ContainerId id) {
        return sdfg[id].ByteCount() == 0 ||
               (sdfg[id].role == Role::kInput &&
                (touched.empty() || std::ranges::count(touched, id) > 0));
      });
      PrefetchIn(sdfg, weights, node);
    }
    Append(touched, ContainersOf(node));
  }
  NameIterators(sdfg);
}

}  // namespace polyloom::gpu
