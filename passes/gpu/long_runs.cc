#include "passes/gpu/long_runs.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"

namespace polyloom::gpu {
namespace {

// A thread finishes so many runs of its rows before it trades the next. ptxas
// would otherwise spill what is under way.
constexpr int64_t kRunsAtOnce = 4;

Share WithRuns(Share share, int64_t runs) {
  share.run = NewDimension("run", runs, Schedule::kUnrolled);
  share.column_slot = share.run.iterator * share.lane.end + share.lane.iterator;
  return share;
}

// The points of the runs of `share` from `first` on, once the lowest bits of
// the numbers of a run and of a lane have changed places.
Share Joined(const Fragments& fragments, Share share, int64_t first,
             int64_t runs) {
  const Fragments::Side& side = fragments.columns();
  const int64_t length = side.deal.run;
  share.lane = NewDimension("column", length * runs, Schedule::kUnrolled);
  share = WithRuns(share, Typical(share.run.end) / runs);
  const SymInt across =
      side.deal.Position(
          (first + share.run.iterator * runs + Mod(side.lane, runs)) * length,
          FloorDiv(side.lane, runs) * runs, side.warp, side.warps) +
      share.lane.iterator;
  share.point[share.column->iterator.name] = across;
  share.has_column = Below(across, share.column->end);
  return share;
}

// Makes `bit` of the numbers of a run and of a lane change places, for the runs
// of `share`, which start at `from`. A thread keeps those in which the two
// agree, and trades the others with its partner.
Memlet Trade(Fragments& fragments, const Share& share, const Memlet& from,
             int64_t bit, const SourceLocation& location, Body& steps) {
  const Sdfg& sdfg = fragments.sdfg();
  const DType dtype = sdfg[from.container].dtype;
  const auto add = [&](const Share& size, const char* name) {
    return size.AddRegisters(fragments, from.container, name, dtype);
  };
  const Share half = WithRuns(share, Typical(share.run.end) / 2);
  const auto step = [&](const Memlet& to, const Scalar& value) {
    steps.push_back(
        fragments.InThreads(half.Over({{Tasklet{to, value}, location}})));
  };
  const auto on_side = [&](const Memlet& matrix, int64_t side) {
    const SymInt pair = half.run.iterator;
    return Substitute(
        matrix, {{share.run.iterator.name,
                  (FloorDiv(pair, bit) * 2 + side) * bit + Mod(pair, bit)}});
  };
  const Scalar is_upper =
      Scalar::Holds(Less(0, Mod(FloorDiv(fragments.thread(), bit), 2)));
  const Scalar lower = ReadOf(sdfg, on_side(from, 0));
  const Scalar upper = ReadOf(sdfg, on_side(from, 1));

  Memlet given = add(half, "given");
  step(given, Select(is_upper, lower, upper));
  const Memlet taken = add(half, "taken");
  given.subscripts[0] = fragments.Partner(bit);
  step(taken, ReadOf(sdfg, given));
  const Memlet traded = add(share, "traded");
  step(on_side(traded, 0), Select(is_upper, ReadOf(sdfg, taken), lower));
  step(on_side(traded, 1), Select(is_upper, upper, ReadOf(sdfg, taken)));
  return traded;
}

}  // namespace

int64_t RunsToJoin(const Fragments& fragments, HeldScratch& scratch,
                   const Nest& nest, const Share& share) {
  const Sdfg& sdfg = fragments.sdfg();
  const Memlet& output = nest.tasklet.output;
  if (!fragments.instruction().is_matrix() || !share.column ||
      scratch.rows().AxisOf(output.container)) {
    return 1;
  }
  const Fragments::Side& side = fragments.columns();
  // The runs that trade have to be neighbours in their warp.
  const int64_t neighbours =
      side.warps == 1 ? Typical(share.run.end) : side.deal.turns;
  int64_t runs =
      std::gcd(std::gcd(neighbours, side.deal.lanes),
               std::max<int64_t>(
                   LanesOf(sdfg[output.container].dtype) / side.deal.run, 1));
  for (; runs > 1; runs /= 2) {
    const Share joined = Joined(fragments, share, 0, runs);
    if (IsWide(sdfg, scratch.AtPoint(output, joined), joined.lane)) break;
  }
  return runs;
}

Body StoreInLongRuns(Fragments& fragments, HeldScratch& scratch,
                     const Nest& nest, const Share& share, int64_t runs) {
  const int64_t all = Typical(share.run.end);
  const Share part = WithRuns(share, std::gcd(all, kRunsAtOnce));
  Body steps;
  for (int64_t first = 0; first < all; first += Typical(part.run.end)) {
    const Share joined = Joined(fragments, part, first, runs);
    Nest store = {{}, scratch.AtPoint(nest.tasklet, joined)};
    for (const Memlet& read : nest.Reads()) {
      if (!scratch.rows().AxisOf(read.container) ||
          !Uses(read, *share.column)) {
        continue;
      }
      Memlet matrix = scratch.AtPoint(read, share);
      matrix.predicate = {};
      matrix.subscripts.back() = part.column_slot + first * part.lane.end;
      for (int64_t bit = 1; bit < runs; bit *= 2) {
        matrix = Trade(fragments, part, matrix, bit, nest.location, steps);
      }
      const Memlet before = scratch.AtPoint(read, joined);
      Memlet after = before;
      after.container = matrix.container;
      ReplaceRead(store, before,
                  Scalar::Read(after, fragments.sdfg()[after.container].dtype));
    }
    steps.push_back(fragments.InThreads(joined.Over(
        {{std::move(store.tasklet), nest.location}}, /*is_wide=*/true)));
  }
  return steps;
}

}  // namespace polyloom::gpu
