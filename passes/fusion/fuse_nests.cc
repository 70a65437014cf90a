#include "passes/fusion/fuse_nests.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/fusion/fusion_group.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/expand_math.h"
#include "passes/transforms/prefetch.h"
#include "passes/transforms/reindex.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Enough independent vectors to hide the latency of an addition.
constexpr int64_t kPartialVectors = 4;
// Of a column, between a load and a store of its results.
constexpr int64_t kJammedTerms = 4;
// The share of one long loop that a thread takes at a time.
constexpr int64_t kChunk = 2048;
constexpr int64_t kElementsAhead = 512;
// Of the square of a transpose that a thread takes at a time.
constexpr int64_t kTransposedSide = 64;
constexpr int64_t kLongestLocalRow = 64 << 10;  // In bytes.

// An output of this many L2 caches would only push its inputs out of the L3.
constexpr int64_t kStreamedCaches = 16;

bool HasLongFormula(const Nest& nest) {
  return std::ranges::any_of(PostOrder(nest.tasklet.value), HasExpansion);
}

int64_t CountUses(const FusionGroup& group, ContainerId id) {
  int64_t count = 0;
  for (const Nest& nest : group.nests) {
    count += std::ranges::count(nest.Memlets(), id, &Memlet::container);
  }
  return count;
}

// How many of the last `loops` isl still sees into, if they are merged at
// extents that vary. Of what the group writes, they may only be axes of a
// result that nothing else in it uses.
size_t CountMergeable(const FusionGroup& group, const Nest& nest,
                      const Dimensions& loops) {
  const auto hinders = [&](const Memlet& memlet, const Dimension& loop) {
    const bool is_written =
        std::ranges::any_of(group.nests, [&](const Nest& x) {
          return x.tasklet.output.container == memlet.container;
        });
    const auto uses = [&](const SymInt& subscript) {
      return Uses(subscript, loop.iterator.name);
    };
    return is_written && Uses(memlet, loop) &&
           (CountUses(group, memlet.container) > 1 || nest.IsReduction() ||
            std::ranges::count_if(memlet.subscripts, uses) > 1 ||
            std::ranges::count(memlet.subscripts, SymInt(loop.iterator)) == 0);
  };
  const auto last =
      std::find_if(loops.rbegin(), loops.rend(), [&](const Dimension& loop) {
        return std::ranges::any_of(nest.Memlets(), [&](const Memlet& memlet) {
          return hinders(memlet, loop);
        });
      });
  return last - loops.rbegin();
}

// The dimensions of `kept` along which a read of `nest` is contiguous, and its
// output, if these are two that the read uses.
std::optional<std::pair<Dimension, Dimension>> FindTransposition(
    const Sdfg& sdfg, const Nest& nest, const Dimensions& kept) {
  const auto along = [&](const Memlet& memlet) {
    return std::ranges::find_if(kept, [&](const Dimension& dimension) {
      return Stride(sdfg, memlet, dimension) == 1;
    });
  };
  const auto across = along(nest.tasklet.output);
  if (nest.IsReduction() || across == kept.end()) return std::nullopt;
  for (const Memlet& read : nest.Reads()) {
    const auto down = along(read);
    if (down != kept.end() && Stride(sdfg, read, *across) > 1) {
      return std::pair(*down, *across);
    }
  }
  return std::nullopt;
}

class GroupPlanner {
 public:
  GroupPlanner(Sdfg& sdfg, const ScheduleOptions& options,
               std::vector<ContainerId> scratch)
      : sdfg_(sdfg), options_(options), scratch_(std::move(scratch)) {}

  absl::StatusOr<Body> Run(const FusionGroup& group) && {
    const Schedule threads = ParallelIfWorthwhile(group.nests);
    std::vector<LoopPlan> members;
    members.reserve(group.nests.size());
    for (const Nest& nest : group.nests) {
      if (threads == Schedule::kSequential) {
        Missed(Topic::kParallel, nest, "too little work for threads");
      }
      members.push_back(PlanNest(
          nest, group, group.shared.empty() ? threads : Schedule::kSequential));
    }
    Dimensions shared = group.shared;
    SortByStride(sdfg_, group.nests.back().tasklet.output, shared);
    const LoopPlan plan = LoopPlan::Sequence(std::move(members))
                              .In(LoopsOver(shared, "row", threads));
    ASSIGN_OR_RETURN(Body kernel,
                     ApplyPlan(sdfg_, nests_, plan, scratch_,
                               options_.float_mode, options_.remarks));
    PrefetchInput(kernel, shared);
    return kernel;
  }

 private:
  // The first operand that comes from beyond the L2 caches. The hardware
  // fetches no next row during further passes over this one, and falls behind a
  // long formula.
  void PrefetchInput(Body& kernel, const Dimensions& shared) const {
    const int64_t l2_bytes = options_.target.l2_bytes;
    for (const Nest& nest : nests_) {
      const std::optional<Memlet> read = LargestRead(sdfg_, nest);
      if (!read || std::ranges::count(scratch_, read->container) > 0) continue;
      const Container& container = sdfg_[read->container];
      const int64_t distance =
          !shared.empty() ? Stride(sdfg_, *read, shared.back()).value_or(0)
          : HasLongFormula(nest) ? kElementsAhead
                                 : 0;
      if (distance > 0 &&
          distance * ByteSize(container.dtype) <= l2_bytes / 4 &&
          container.ByteCount().Bounds().max > 2 * l2_bytes) {
        return PrefetchAhead(sdfg_, kernel, read->container, distance);
      }
    }
  }

  void Missed(Topic topic, const Nest& nest, const char* reason) const {
    options_.remarks.For(static_cast<double>(TypicalCount(nest.dimensions)))
        .Missed(topic, nest.location, reason);
  }

  size_t Add(Nest nest) {
    nests_.push_back(std::move(nest));
    return nests_.size() - 1;
  }

  int64_t Lanes(const Nest& nest) const {
    // Narrow types follow float32, so that no vector is many registers long.
    return std::min(options_.target.Lanes(nest.tasklet.value.dtype()),
                    options_.target.Lanes(DType::kFloat32));
  }

  // The loops of `nest` inside the shared ones: kept dimensions, then reduced
  // ones, then the lanes.
  LoopPlan PlanNest(Nest nest, const FusionGroup& group, Schedule threads) {
    Dimensions kept = nest.Kept();
    Dimensions reduced = nest.Reduced();
    for (const Dimension& dimension : group.shared) std::erase(kept, dimension);
    SortByStride(sdfg_, nest.tasklet.output, kept);
    CoalesceInnermost(sdfg_, nest, kept, CountMergeable(group, nest, kept));
    // That reorders the terms of results that overlap, before isl sees them.
    if (MayReorder(nest, options_.float_mode) || CoversOutput(sdfg_, nest)) {
      CoalesceContiguous(sdfg_, nest, kept);
    }
    Dimensions candidates = kept;
    if (MayReorder(nest, options_.float_mode)) {
      if (const std::optional<Memlet> read = LargestRead(sdfg_, nest)) {
        SortByStride(sdfg_, *read, reduced);
      }
      CoalesceInnermost(sdfg_, nest, reduced,
                        CountMergeable(group, nest, reduced));
      CoalesceContiguous(sdfg_, nest, reduced);
      candidates.insert(candidates.end(), reduced.begin(), reduced.end());
    }
    const std::optional<Dimension> lanes = ChooseVectorDimension(
        sdfg_, {candidates, nest.tasklet}, options_.target, /*can_pack=*/false);
    Missed(Topic::kTiled, nest,
           nest.IsReduction() ? "it reduces one result or one vector at a time"
                              : "it has no reduction to keep in registers");
    if (!lanes)
      Missed(Topic::kVectorized, nest,
             "the cost model finds no loop that gains from vectors");
    RemarkOnCalls(nest.tasklet.value, nest.location,
                  options_.float_mode == FloatMode::kRelaxed, options_.remarks);

    if (lanes && std::erase(reduced, *lanes) > 0) {
      return PlanRowReduction(std::move(nest), reduced, *lanes)
          .In(LoopsOver(kept, "i", threads));
    }
    if (const auto sides = FindTransposition(sdfg_, nest, kept);
        sides && sides->second.end.Bounds().max >= Lanes(nest)) {
      std::erase(kept, sides->first);
      std::erase(kept, sides->second);
      return PlanTransposition(nest, sides->first, sides->second, threads)
          .In(LoopsOver(kept, "i", threads));
    }
    if (lanes) std::erase(kept, *lanes);
    std::vector<PlannedLoop> outer = LoopsOver(kept, "i", threads);
    const size_t position = Add(std::move(nest));
    LoopPlan plan =
        lanes ? PlanVectors(position, *lanes) : LoopPlan::Run(position);
    if (lanes && threads == Schedule::kParallel &&
        lanes->end.Bounds().max > 2 * kChunk) {
      outer.push_back({"chunk", FloorDiv(lanes->iterator, kChunk), threads});
    }
    std::vector<PlannedLoop> terms =
        LoopsOver(reduced, "k", Schedule::kSequential);
    if (lanes && !reduced.empty() && !HasLongFormula(nests_[position]) &&
        Mod(reduced.back().end, kJammedTerms) == 0) {
      const SymInt term = reduced.back().iterator;
      terms.back().value = FloorDiv(term, kJammedTerms);
      Append(terms,
             {{"vector", FloorDiv(lanes->iterator, Lanes(nests_[position]))},
              {"term", Mod(term, kJammedTerms), Schedule::kUnrolled}});
    }
    return std::move(plan).In(std::move(terms)).In(std::move(outer));
  }

  LoopPlan PlanVectors(size_t nest, const Dimension& along) const {
    const int64_t lanes = Lanes(nests_[nest]);
    const SymInt index = along.iterator;
    LoopPlan narrow = VectorLoops(nest, index, along.end, lanes, 1);
    if (!HasLongFormula(nests_[nest])) return narrow;
    // Several vectors side by side hide the latency of a long formula.
    const int64_t width = kPartialVectors * lanes;
    const SymInt end = FloorDiv(along.end, width) * width;
    return LoopPlan::Sequence({VectorLoops(nest, index, end, width, 1),
                               std::move(narrow).Where(LessEqual(end, index))});
  }

  // In tiles that use each line of the cache whole. Within these, squares of
  // vectors are transposed in registers.
  LoopPlan PlanTransposition(const Nest& nest, const Dimension& down,
                             const Dimension& across, Schedule threads) {
    const int64_t lanes = Lanes(nest);
    const size_t position = Add(nest);
    const auto is_in_full = [&](const Dimension& side) {
      return Less(side.iterator, FloorDiv(side.end, lanes) * lanes);
    };
    const auto in_vectors = [&](Schedule rows) {
      return LoopPlan::Run(position).In(
          {{"down", FloorDiv(down.iterator, lanes)},
           {"across", FloorDiv(across.iterator, lanes)},
           {"row", Mod(down.iterator, lanes), rows},
           {"lane", Mod(across.iterator, lanes), Schedule::kVector}});
    };
    const bool has_squares =
        !HasLongFormula(nest) &&
        std::ranges::all_of(nest.Reads(), [&](const Memlet& read) {
          return !Uses(read, down) || Stride(sdfg_, read, down) == 1;
        });
    const Predicate squares = has_squares ? is_in_full(down) : Less(0, 0);
    std::vector<LoopPlan> parts = {
        in_vectors(Schedule::kUnrolled).Where(is_in_full(across) && squares)};
    for (const Predicate& rest : Complement(squares)) {
      parts.push_back(
          in_vectors(Schedule::kSequential).Where(is_in_full(across) && rest));
    }
    for (const Predicate& rest : Complement(is_in_full(across))) {
      parts.push_back(
          LoopPlan::Run(position)
              .In({{"across", across.iterator}, {"row", down.iterator}})
              .Where(rest));
    }
    return LoopPlan::Sequence(std::move(parts))
        .In({{"rows", FloorDiv(down.iterator, kTransposedSide), threads},
             {"columns", FloorDiv(across.iterator, kTransposedSide), threads}});
  }

  // Each lane of a few vectors reduces its own share of `along`. What fills no
  // step of all vectors goes to the first, so that they stay in registers.
  LoopPlan PlanRowReduction(Nest nest, const Dimensions& other_reduced,
                            const Dimension& along) {
    const int64_t longest = along.end.Bounds().max;
    int64_t lanes = Lanes(nest);
    while (lanes / 2 >= longest) lanes /= 2;
    const int64_t vectors =
        longest >= 4 * kPartialVectors * lanes ? kPartialVectors : 1;
    const std::vector<PlannedLoop> outer =
        LoopsOver(other_reduced, "k", Schedule::kSequential);
    const SymInt index = along.iterator;
    if (!nest.tasklet.output.predicate.always()) {
      return VectorLoops(Add(nest), index, along.end, lanes, 1).In(outer);
    }
    const Dimension part = MakeDimension("+part", vectors * lanes);
    auto [clear, merge] =
        SplitReduction(sdfg_, nest, CoordinatesOf(nest.Kept()), {part},
                       {Mod(index, part.end)});
    scratch_.push_back(clear.tasklet.output.container);
    LoopPlan start =
        VectorLoops(Add(clear), part.iterator, part.end, lanes, vectors);

    const SymInt end = FloorDiv(along.end, part.end) * part.end;
    Nest rest = nest;
    nest.guard = Less(index, end);
    rest.guard = LessEqual(end, index);
    rest.tasklet.output.subscripts.back() = Mod(index, lanes);
    std::vector<LoopPlan> steps = {
        VectorLoops(Add(nest), index, end, lanes, vectors)};
    if (end != along.end) {
      steps.push_back(VectorLoops(Add(rest), index, along.end, lanes, 1));
    }

    const Dimension lane = MakeDimension("+lane", lanes);
    const auto vector = [&, all = merge.tasklet.value](int64_t i) {
      return Substitute(all, {{part.iterator.name, i * lanes + lane.iterator}});
    };
    Scalar& total = merge.tasklet.value;
    total = vector(0);
    for (int64_t i = 1; i < vectors; ++i) {
      total =
          Scalar::Apply(OpOf(*merge.tasklet.output.reduction, total.dtype()),
                        {total, vector(i)});
    }
    merge.dimensions.back() = lane;
    return LoopPlan::Sequence(
        {std::move(start), LoopPlan::Sequence(std::move(steps)).In(outer),
         VectorLoops(Add(merge), lane.iterator, lanes, lanes, 1)});
  }

  Sdfg& sdfg_;
  const ScheduleOptions& options_;
  std::vector<ContainerId> scratch_;
  std::vector<Nest> nests_;
};

// A row that may be too long for a local waits where its final values go, so
// that it takes no memory of its own.
void StageInOutput(const Sdfg& sdfg, absl::Span<const ContainerId> scratch,
                   FusionGroup& group) {
  const Nest last = group.nests.back();
  const Memlet& output = last.tasklet.output;
  const Container& result = sdfg[output.container];
  SymInt row_bytes = ByteSize(result.dtype);
  for (const Dimension& dimension : last.dimensions) {
    if (!Contains(group.shared, dimension))
      row_bytes = row_bytes * dimension.end;
  }
  if (row_bytes.Bounds().max <= kLongestLocalRow || last.IsReduction() ||
      !CoversOutput(sdfg, last) || CountUses(group, output.container) > 1) {
    return;
  }
  const std::vector<Memlet> reads = last.Reads();
  const auto stage = std::ranges::find_if(reads, [&](const Memlet& read) {
    const Container& container = sdfg[read.container];
    return std::ranges::count(scratch, read.container) > 0 &&
           std::ranges::count(reads, read.container, &Memlet::container) == 1 &&
           read.subscripts == output.subscripts &&
           container.shape == result.shape && container.dtype == result.dtype;
  });
  if (stage == reads.end()) return;
  for (Nest& nest : group.nests) {
    Node node = {nest.tasklet};
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      if (memlet.container == stage->container) {
        memlet.container = output.container;
      }
    });
    nest.tasklet = *node.As<Tasklet>();
  }
}

// Storing past the caches saves reading each line before it is overwritten.
void StreamLargeOutputs(Sdfg& sdfg, const Usage& usage,
                        const FusionGroup& group, const Target& target) {
  for (const Nest& nest : group.nests) {
    const Memlet& output = nest.tasklet.output;
    Container& container = sdfg[output.container];
    const std::optional<Dimension> lanes =
        ChooseVectorDimension(sdfg, nest, target, /*can_pack=*/false);
    container.layout.is_streamed =
        container.role == Role::kOutput &&
        usage.Readers(output.container).empty() &&
        usage.Writers(output.container).size() == 1 &&
        CountUses(group, output.container) == 1 &&
        container.ByteCount().Bounds().max >=
            kStreamedCaches * target.l2_bytes &&
        !FindTransposition(sdfg, nest, nest.Kept()) && lanes &&
        Stride(sdfg, output, *lanes) == 1 &&
        // Only then is every line of the cache written whole.
        Mod(container.shape.back() * ByteSize(container.dtype),
            2 * target.vector_bytes) == 0;
  }
}

}  // namespace

void FuseNests(Sdfg& sdfg, const ScheduleOptions& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  KernelMemo memo(options.remarks);
  for (FusionGroup& group : FindFusionGroups(sdfg, options.target)) {
    const std::vector<ContainerId> scratch = ScratchOf(sdfg, usage, group);
    StageInOutput(sdfg, scratch, group);
    absl::StatusOr<Body> kernel = memo.Schedule(
        sdfg, group.nests, scratch,
        [&] { return GroupPlanner(sdfg, options, scratch).Run(group); });
    if (!kernel.ok()) {
      options.remarks.Refused(group.nests.front().location, kernel.status());
      continue;
    }
    for (size_t i = 0; i < group.nests.size(); ++i) {
      edits.Erase(group.position + i);
    }
    StreamLargeOutputs(sdfg, usage, group, options.target);
    edits.Replace(group.position, *std::move(kernel));
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
