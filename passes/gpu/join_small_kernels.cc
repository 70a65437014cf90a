#include "passes/gpu/join_small_kernels.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "passes/append.h"
#include "passes/fusion/effects.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// A block of this size takes the threads of several blocks in turns.
constexpr int64_t kThreads = 256;
constexpr int64_t kMostTurns = 4;
// A thread runs about this many tasklets in the time of a launch.
constexpr double kMostTasklets = 256;
// The joined kernel has the shared memory and the parameters of all its parts.
constexpr int64_t kMostSharedBytes = 256;
constexpr size_t kMostContainers = 96;

// The most that one thread runs, at any sizes.
double MostTasklets(const Body& body) {
  double sum = 0;
  for (const Node& node : body) {
    if (node.As<While>() != nullptr || node.As<Sync>() != nullptr) {
      return std::numeric_limits<double>::infinity();
    }
    SymInt repeats = 1;
    if (const auto* loop = node.As<Loop>()) {
      repeats = CeilDiv(loop->end - loop->begin, loop->step);
    } else if (node.As<Map>() != nullptr && !IsThreadMap(node)) {
      repeats = CountOf(node.As<Map>()->dimensions);
    }
    double each = node.As<Tasklet>() != nullptr ? 1 : 0;
    for (const Body* inner : BodiesOf(node)) {
      each = std::max(each, MostTasklets(*inner));
    }
    sum +=
        each * static_cast<double>(std::max<int64_t>(repeats.Bounds().max, 1));
  }
  return sum;
}

// The one step of a kernel whose threads share nothing, or else null.
const Map* LoneThreadMap(const Map& grid) {
  const bool is_lone = grid.locals.empty() && grid.body.size() == 1 &&
                       IsThreadMap(grid.body.front());
  const Map* threads = is_lone ? grid.body.front().As<Map>() : nullptr;
  return threads != nullptr && threads->dimensions.size() == 1 ? threads
                                                               : nullptr;
}

int64_t MostThreads(const Map& grid, const Map& threads) {
  return (CountOf(grid.dimensions).Bounds() *
          CountOf(threads.dimensions).Bounds())
      .max;
}

bool IsSmallKernel(const Sdfg& sdfg, const Map& grid) {
  SymInt shared_bytes = 0;
  for (const ContainerId id : grid.locals) {
    if (IsShared(sdfg[id].layout.storage)) {
      shared_bytes = shared_bytes + sdfg[id].ByteCount();
    }
  }
  int64_t turns = 1;
  if (CountOf(grid.dimensions).Bounds().max > 1) {
    const Map* threads = LoneThreadMap(grid);
    if (threads == nullptr ||
        MostThreads(grid, *threads) > kMostTurns * kThreads) {
      return false;
    }
    turns = CeilQuotient(MostThreads(grid, *threads), kThreads);
  }
  return shared_bytes.Bounds().max <= kMostSharedBytes &&
         static_cast<double>(turns) * MostTasklets(grid.body) <= kMostTasklets;
}

bool IsSmall(const Sdfg& sdfg, const Node& node) {
  if (IsKernel(node)) return IsSmallKernel(sdfg, *node.As<Map>());
  const auto* branch = node.As<Branch>();
  if (node.As<Loop>() == nullptr &&
      (branch == nullptr || !ReadsOf(branch->condition).empty())) {
    return false;
  }
  return std::ranges::all_of(BodiesOf(node), [&](const Body* body) {
    return std::ranges::all_of(
        *body, [&](const Node& inner) { return IsSmall(sdfg, inner); });
  });
}

// What one block runs in place of the whole grid.
Body InOneBlock(Map grid) {
  const SymInt blocks = CountOf(grid.dimensions);
  if (blocks.Bounds().max <= 1) {
    return If(Less(0, blocks),
              Substituted(std::move(grid.body), Unflatten(grid.dimensions, 0)));
  }
  Map threads = *LoneThreadMap(grid);
  const int64_t most = MostThreads(grid, threads);
  const Dimension thread =
      NewDimension("t", std::min(most, kThreads), Schedule::kThread);
  const Dimension turn = NewDimension("turn", CeilQuotient(most, kThreads));
  const SymInt index = turn.iterator * kThreads + thread.iterator;
  Dimensions all = grid.dimensions;
  all.push_back(threads.dimensions.front());
  Body body = If(Less(index, CountOf(all)),
                 Substituted(std::move(threads.body), Unflatten(all, index)));
  return {ThreadMap(
      {thread}, {MapNode({turn}, std::move(body), std::move(threads.locals))})};
}

// Replaces the kernels in `body` by their steps, and collects their locals.
void Dissolve(Body& body, std::vector<ContainerId>& locals) {
  for (Node& node : std::exchange(body, {})) {
    if (IsKernel(node)) {
      Append(locals, node.As<Map>()->locals);
      Append(body, InOneBlock(std::move(*node.As<Map>())));
      continue;
    }
    for (Body* inner : BodiesOf(node)) Dissolve(*inner, locals);
    body.push_back(std::move(node));
  }
}

// Small nodes that follow one another.
class Run {
 public:
  bool HasRoomFor(const Node& node) const {
    return effects_.containers() + Effects(node).containers() <=
           kMostContainers;
  }

  void Add(Node node) {
    const Effects own(node);
    saves_launches_ = saves_launches_ || node.As<Loop>() != nullptr ||
                      effects_.KeepsOrderWith(own);
    effects_.Include(own);
    nodes_.push_back(std::move(node));
  }

  // Independent kernels do better side by side, as MergeSiblings() puts them.
  Body Finish(const Remarks& remarks) {
    Body body = std::exchange(nodes_, {});
    effects_ = {};
    if (!std::exchange(saves_launches_, false)) return body;
    const SourceLocation location = body.front().location;
    std::vector<ContainerId> locals;
    Dissolve(body, locals);
    Node kernel = KernelNode({}, std::move(body), std::move(locals));
    kernel.location = location;
    int64_t threads = 1;
    ForEachNode(kernel, [&](const Node& node) {
      if (!IsThreadMap(node)) return;
      threads = std::max(threads, TypicalCount(node.As<Map>()->dimensions));
    });
    RemarkOnLaunch(kernel, threads, remarks);
    return {std::move(kernel)};
  }

 private:
  Body nodes_;
  Effects effects_;
  bool saves_launches_ = false;
};

}  // namespace

void JoinSmallKernels(Sdfg& sdfg, const Options& options) {
  const auto join = [&](Body& body) {
    Run run;
    for (Node& node : std::exchange(body, {})) {
      const bool is_small = IsSmall(sdfg, node);
      if (!is_small || !run.HasRoomFor(node)) {
        Append(body, run.Finish(options.remarks));
      }
      if (is_small && run.HasRoomFor(node)) {
        run.Add(std::move(node));
      } else {
        body.push_back(std::move(node));
      }
    }
    Append(body, run.Finish(options.remarks));
  };
  RewriteHostBodies(sdfg, join, options.remarks);
}

}  // namespace polyloom::gpu
