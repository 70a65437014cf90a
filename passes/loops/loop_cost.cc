#include "passes/loops/loop_cost.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "absl/container/btree_map.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"

namespace polyloom {
namespace {

constexpr double kLoopCycles = 8;
// A loop cannot overlap with its last run if it loads what that has stored.
constexpr double kDrainCycles = 24;
// A step of a floating-point recurrence waits for a store and for each
// operation. Integer operations take a cycle, and hardly wait.
constexpr double kStoreToLoadCycles = 4;
constexpr double kLatencyPerThroughput = 4;
constexpr double kIntegerRecurrenceFactor = 1.5;
// Along a diagonal, each access has an address and a cache line of its own.
constexpr double kDiagonalFactor = 2;
constexpr double kMissCycles = 4;
constexpr double kStreamedBytesPerCycle = 12;
// A walk across this many cache lines finds them there on its next pass.
constexpr int64_t kLinesThatStay = 64;

// The number of threads is not known, so the model counts on few.
constexpr double kThreads = 2;
constexpr double kBarrierCycles = 4e3;
constexpr double kTeamCycles = 1e6;

// What caches add to each point.
double MemoryCycles(const SearchContext& context, const SearchState& state,
                    const Nest& nest, const InnerLoop& inner) {
  if (state.is_in_cache) return 0;
  const bool is_short = Extent(state, nest, inner.dimension) <= kLinesThatStay;
  absl::btree_map<ContainerId, double> cycles;
  for (const Memlet& memlet : nest.Memlets()) {
    const Container& container = context.sdfg[memlet.container];
    const int64_t stride =
        inner.is_skewed ? kLinesThatStay
                        : std::abs(Stride(context.sdfg, memlet, inner.dimension)
                                       .value_or(kLinesThatStay));
    double& cost = cycles[memlet.container];
    if (stride == 0 ||
        Typical(container.ByteCount()) < context.options.target.l1_bytes) {
      continue;
    }
    if (stride > 4 && !is_short) {
      cost = kMissCycles;
    } else if (Typical(container.ByteCount()) >
               context.options.target.l2_bytes / 2) {
      cost = std::max(cost, static_cast<double>(ByteSize(container.dtype)) /
                                kStreamedBytesPerCycle);
    }
  }
  double total = 0;
  for (const auto& [container, cost] : cycles) total += cost;
  return total;
}

}  // namespace

double PointCount(const Nest& nest) {
  double count = 1;
  for (const Dimension& dimension : nest.dimensions) {
    count *=
        static_cast<double>(TypicalSpan(dimension.iterator, nest.dimensions));
  }
  return count;
}

bool MayBeLarger(const Nest& nest) {
  const SymInt points = Product(ExtentsOf(nest.dimensions));
  return static_cast<double>(points.Bounds().max) > 16 * PointCount(nest);
}

int64_t Extent(const SearchState& state, const Nest& nest,
               const Dimension& dimension) {
  const int64_t span = TypicalSpan(dimension.iterator, nest.dimensions);
  const auto tile = state.tiled.find(dimension.iterator.name);
  return tile == state.tiled.end() ? span : std::min(span, tile->second);
}

size_t LargestNest(const SearchContext& context, const SearchState& state) {
  return std::ranges::max(state.graph.members(), {},
                          [&](const Member& member) {
                            return PointCount(context.nests[member.nest]);
                          })
      .nest;
}

double NestCycles(const SearchContext& context, const SearchState& state,
                  size_t position) {
  const Nest& nest = context.nests[position];
  if (!state.inner[position]) return 1;
  const InnerLoop& inner = *state.inner[position];
  const double scalar = CyclesPerPoint(context.sdfg, nest, inner.dimension, 1);
  double point = scalar;
  if (inner.carries == Carries::kOrder) {
    point = IsFloat(nest.tasklet.value.dtype())
                ? kStoreToLoadCycles + kLatencyPerThroughput * scalar
                : kIntegerRecurrenceFactor * scalar;
  } else if (inner.is_skewed) {
    point = kDiagonalFactor * scalar;
  } else {
    const int64_t lanes =
        std::min(Extent(state, nest, inner.dimension),
                 context.options.target.Lanes(nest.tasklet.value.dtype()));
    point = std::min(
        scalar, CyclesPerPoint(context.sdfg, nest, inner.dimension, lanes));
  }
  point += MemoryCycles(context, state, nest, inner) +
           (kLoopCycles + (inner.awaits_last_run ? kDrainCycles : 0)) /
               static_cast<double>(Extent(state, nest, inner.dimension));
  return point * PointCount(nest);
}

std::optional<double> CyclesOnThreads(const SearchContext& context,
                                      const SearchState& state, double cycles,
                                      double rounds, double tasks) {
  // One team serves all nests, so each pays its share of starting it.
  double own_points = 0;
  double all_points = 0;
  for (const Member& member : state.graph.members())
    own_points += PointCount(context.nests[member.nest]);
  for (const Nest& nest : context.nests) all_points += PointCount(nest);

  // In the last turn of a round, half of the threads have nothing to do.
  const double speedup = kThreads * tasks / (tasks + (kThreads - 1) / 2);
  const double shared = cycles / speedup + rounds * kBarrierCycles +
                        kTeamCycles * own_points / all_points;
  if (shared >= 0.8 * cycles) return std::nullopt;
  return shared;
}

}  // namespace polyloom
