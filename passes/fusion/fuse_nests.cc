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
#include "passes/fusion/fusion_group.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/expand_math.h"
#include "passes/transforms/prefetch.h"
#include "passes/transforms/reindex.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Enough independent vectors to hide the latency of an addition.
constexpr int64_t kPartialVectors = 4;
// The share of one long loop that a thread takes at a time.
constexpr int64_t kChunk = 2048;
constexpr int64_t kElementsAhead = 512;

// An output of this many L2 caches would only push its inputs out of the L3.
constexpr int64_t kStreamedCaches = 16;

bool HasLongFormula(const Nest& nest) {
  return std::ranges::any_of(PostOrder(nest.tasklet.value), HasExpansion);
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
      members.push_back(
          PlanNest(nest, group.shared,
                   group.shared.empty() ? threads : Schedule::kSequential));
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
          Typical(container.ByteCount()) > 2 * l2_bytes) {
        return PrefetchAhead(sdfg_, kernel, read->container, distance);
      }
    }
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
  LoopPlan PlanNest(Nest nest, const Dimensions& shared, Schedule threads) {
    Dimensions kept = nest.Kept();
    Dimensions reduced = nest.Reduced();
    for (const Dimension& dimension : shared) std::erase(kept, dimension);
    SortByStride(sdfg_, nest.tasklet.output, kept);
    // That reorders the terms of results that overlap, before isl sees them.
    if (MayReorder(nest, options_.float_mode) || CoversOutput(sdfg_, nest)) {
      CoalesceContiguous(sdfg_, nest, kept);
    }
    Dimensions candidates = kept;
    if (MayReorder(nest, options_.float_mode)) {
      if (const std::optional<Memlet> read = LargestRead(sdfg_, nest)) {
        SortByStride(sdfg_, *read, reduced);
      }
      CoalesceContiguous(sdfg_, nest, reduced);
      candidates.insert(candidates.end(), reduced.begin(), reduced.end());
    }
    const std::optional<Dimension> lanes = ChooseVectorDimension(
        sdfg_, {candidates, nest.tasklet}, options_.target, /*can_pack=*/false);

    if (lanes && std::erase(reduced, *lanes) > 0) {
      return PlanRowReduction(std::move(nest), reduced, *lanes)
          .In(LoopsOver(kept, "i", threads));
    }
    if (lanes) std::erase(kept, *lanes);
    std::vector<PlannedLoop> outer = LoopsOver(kept, "i", threads);
    // Several vectors side by side hide the latency of a long formula.
    const int64_t width = Lanes(nest) * (HasLongFormula(nest) ? 4 : 1);
    LoopPlan plan = LoopPlan::Run(Add(std::move(nest)));
    if (lanes) {
      plan = VectorLoops(*plan.nest, lanes->iterator, lanes->end, width, 1);
      if (threads == Schedule::kParallel &&
          lanes->end.Bounds().max > 2 * kChunk) {
        outer.push_back({"chunk", FloorDiv(lanes->iterator, kChunk), threads});
      }
    }
    return std::move(plan)
        .In(LoopsOver(reduced, "k", Schedule::kSequential))
        .In(std::move(outer));
  }

  // Each lane of a few vectors reduces its own share of `along`.
  LoopPlan PlanRowReduction(Nest nest, const Dimensions& other_reduced,
                            const Dimension& along) {
    const int64_t lanes = Lanes(nest);
    const int64_t length = Typical(along.end);
    const int64_t vectors =
        length >= 4 * kPartialVectors * lanes ? kPartialVectors : 1;
    const auto plan_update = [&] {
      return VectorLoops(Add(nest), along.iterator, along.end, lanes, vectors)
          .In(LoopsOver(other_reduced, "k", Schedule::kSequential));
    };
    if (length < 2 * lanes || !nest.tasklet.output.predicate.always()) {
      return plan_update();
    }
    const Dimension part = MakeDimension("+part", vectors * lanes);
    const auto [clear, merge] =
        SplitReduction(sdfg_, nest, CoordinatesOf(nest.Kept()), {part},
                       {Mod(along.iterator, part.end)});
    scratch_.push_back(clear.tasklet.output.container);
    const auto plan_parts = [&](const Nest& over_parts) {
      return VectorLoops(Add(over_parts), part.iterator, part.end, lanes,
                         vectors);
    };
    return LoopPlan::Sequence(
        {plan_parts(clear), plan_update(), plan_parts(merge)});
  }

  Sdfg& sdfg_;
  const ScheduleOptions& options_;
  std::vector<ContainerId> scratch_;
  std::vector<Nest> nests_;
};

// The temporaries that no node outside `group` uses.
std::vector<ContainerId> ScratchOf(const Sdfg& sdfg, const Usage& usage,
                                   const FusionGroup& group) {
  const auto is_inside = [&](size_t position) {
    return position >= group.position &&
           position < group.position + group.nests.size();
  };
  std::vector<ContainerId> scratch;
  for (const Nest& nest : group.nests) {
    const ContainerId id = nest.tasklet.output.container;
    if (sdfg[id].role == Role::kTemporary &&
        std::ranges::all_of(usage.Readers(id), is_inside) &&
        std::ranges::all_of(usage.Writers(id), is_inside) &&
        std::ranges::count(scratch, id) == 0) {
      scratch.push_back(id);
    }
  }
  return scratch;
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
        Typical(container.ByteCount()) >= kStreamedCaches * target.l2_bytes &&
        lanes && Stride(sdfg, output, *lanes) == 1 &&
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
  for (const FusionGroup& group : FindFusionGroups(sdfg, options.target)) {
    const std::vector<ContainerId> scratch = ScratchOf(sdfg, usage, group);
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
