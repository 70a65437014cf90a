#include "passes/gpu/thread_kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/append.h"
#include "passes/gpu/group_plan.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/support/status.h"

namespace polyloom::gpu {
namespace {

// A thread takes several rows only if this part of the device is still full.
constexpr int64_t kRowsForVectors = 8;
constexpr int64_t kRowsForRepeats = 2;
// Enough loads in flight to hide the latency of memory.
constexpr int64_t kRepeats = 4;
constexpr int64_t kShortestRepeated = 16;
// Memory moves in sectors of this many bytes.
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kNearStride = 4;
constexpr int64_t kMostUnrolled = 32;

// The rows that one thread takes.
struct Items {
  Dimensions threads;  // A point for each thread.
  Dimension item = LaneDimension(1);
  Bindings row;      // In terms of both.
  Predicate exists;  // Fails for the last items of some threads.
};

// `dimension` of `rows` in runs of items, which lie side by side or apart.
Items Cut(Dimensions rows, const Dimension& dimension, const Dimension& item,
          PartsLie layout) {
  const Dimension run = NewDimension("run", CeilDiv(dimension.end, item.end));
  const SymInt index = layout == PartsLie::kSideBySide
                           ? run.iterator * item.end + item.iterator
                           : item.iterator * run.end + run.iterator;
  std::ranges::replace(rows, dimension, run);
  return {std::move(rows),
          item,
          {{dimension.iterator.name, index}},
          Mod(dimension.end, item.end) == 0 ? Predicate()
                                            : Less(index, dimension.end)};
}

// The lanes of a wide store, over as many of the last dimensions as it takes.
std::optional<Items> Vectors(const Sdfg& sdfg, const Nest& nest,
                             const Dimensions& rows) {
  const Memlet& output = nest.tasklet.output;
  const Dimension lane = LaneDimension(LanesOf(sdfg[output.container].dtype));
  for (auto first = rows.end(); first != rows.begin();) {
    const Dimensions flat(--first, rows.end());
    const SymInt count = CountOf(flat);
    if (Mod(count, lane.end) != 0) {
      if (!count.AsConstant()) break;
      continue;
    }
    Items items{{rows.begin(), first}, lane};
    items.threads.push_back(NewDimension("run", FloorDiv(count, lane.end)));
    items.row = Unflatten(
        flat, items.threads.back().iterator * lane.end + lane.iterator);
    if (IsWide(sdfg, Substitute(output, items.row), lane)) return items;
    break;
  }
  return std::nullopt;
}

// In a transpose, each thread reads a whole sector, and a warp writes rows.
std::optional<Items> Transposing(const Sdfg& sdfg, const Nest& nest,
                                 const Dimensions& rows) {
  const std::optional<Memlet> read = LargestRead(sdfg, nest);
  if (!read || nest.IsReduction() || !Uses(*read, rows.back()) ||
      Stride(sdfg, *read, rows.back()).value_or(1) <= kNearStride) {
    return std::nullopt;
  }
  const int64_t lanes = std::min<int64_t>(
      kMaxLanes, kSectorBytes / ByteSize(sdfg[read->container].dtype));
  for (const Dimension& dimension : rows) {
    if (Stride(sdfg, *read, dimension) == 1 &&
        Typical(dimension.end) >= lanes) {
      return Cut(rows, dimension, LaneDimension(lanes), PartsLie::kSideBySide);
    }
  }
  return std::nullopt;
}

// Neighbouring rows if it can, which share the loads of a stencil.
std::optional<Items> Repeats(const Dimensions& rows) {
  const Dimension item = NewDimension("item", kRepeats, Schedule::kUnrolled);
  const auto is_long = [](const Dimension& dimension) {
    return Typical(dimension.end) >= kShortestRepeated;
  };
  const auto outer = std::find_if(rows.rbegin() + 1, rows.rend(), is_long);
  if (outer != rows.rend())
    return Cut(rows, *outer, item, PartsLie::kSideBySide);
  if (is_long(rows.back()))
    return Cut(rows, rows.back(), item, PartsLie::kApart);
  return std::nullopt;
}

Items ChooseItems(const Sdfg& sdfg, const Group& group,
                  const GpuTarget& target) {
  const Nest& nest = group.nests[Largest(group.nests)];
  const Dimensions& rows = group.shared;
  const auto fills = [&](int64_t part) {
    return !rows.empty() && TypicalCount(rows) >= target.Capacity() / part;
  };
  std::optional<Items> items;
  if (fills(kRowsForVectors)) {
    items = Transposing(sdfg, nest, rows);
    if (!items) items = Vectors(sdfg, nest, rows);
  }
  if (!items && fills(kRowsForRepeats) && nest.Reduced().empty()) {
    items = Repeats(rows);
  }
  return items.value_or(Items{rows});
}

class ThreadKernelBuilder {
 public:
  ThreadKernelBuilder(Sdfg& sdfg, Group group, const Options& options)
      : sdfg_(sdfg),
        options_(options),
        group_(std::move(group)),
        items_(ChooseItems(sdfg, group_, options.target)) {}

  Node Build() && {
    HoldInRegisters(sdfg_, group_, [&](ContainerId id, const Dimensions& own) {
      return own.empty() ? std::optional(AddRegisters(id)) : std::nullopt;
    });
    for (const Nest& nest : std::exchange(group_.nests, {})) Accumulate(nest);

    Body body = Steps(items_.item, {});
    if (!items_.exists.always()) {
      // Only the threads at the edge test their items, one by one.
      Dimension each = items_.item;
      each.schedule = Schedule::kUnrolled;
      const Predicate all_exist =
          Substitute(items_.exists, {{each.iterator.name, each.end - 1}});
      body = {{Branch{Scalar::Holds(all_exist), std::move(body),
                      Steps(each, items_.exists)},
               group_.nests.front().location}};
    }
    Node kernel =
        ThreadPerPoint(items_.threads, Substituted(std::move(body), items_.row),
                       locals_, options_);
    RemarkOnLanes(kernel, items_.item, options_.remarks);
    return kernel;
  }

 private:
  Memlet AddRegisters(ContainerId like) {
    locals_.push_back(AddLocal(sdfg_, like, "held", {items_.item.end}));
    return {locals_.back(), {items_.item.iterator}};
  }

  // Adds `nest`, with registers for its result if it would update memory for
  // every term.
  void Accumulate(Nest nest) {
    const Memlet output = nest.tasklet.output;
    const Dimensions kept = nest.Kept();
    if (!nest.IsReduction() || kept == nest.dimensions ||
        kept.size() != group_.shared.size() ||
        sdfg_[output.container].role == Role::kLocal) {
      group_.nests.push_back(std::move(nest));
      return;
    }
    Memlet result = ResultOf(sdfg_, nest);
    const Memlet sum = AddRegisters(output.container);
    Scalar start =
        Scalar::Of(Neutral(*output.reduction, nest.tasklet.value.dtype()));
    if (!MayReorder(nest, options_.float_mode)) {
      result.reduction.reset();
      start = ReadOf(sdfg_, result);
    }
    nest.tasklet.output = {sum.container, sum.subscripts, output.predicate,
                           output.reduction};
    group_.nests.insert(group_.nests.end(),
                        {{kept, {sum, start}, nest.location},
                         nest,
                         {kept, {result, ReadOf(sdfg_, sum)}, nest.location}});
  }

  Body Steps(const Dimension& item, const Predicate& exists) const {
    Body body;
    for (const Nest& nest : group_.nests) {
      Dimensions serial = Without(nest.dimensions, group_.shared);
      if (StaticShape(ExtentsOf(serial)) &&
          TypicalCount(serial) <= kMostUnrolled) {
        for (Dimension& each : serial) each.schedule = Schedule::kUnrolled;
      }
      Append(body,
             Over(std::move(serial),
                  Over({item}, If(exists, {{nest.tasklet, nest.location}}))));
    }
    return body;
  }

  Sdfg& sdfg_;
  const Options& options_;
  Group group_;
  const Items items_;
  std::vector<ContainerId> locals_;
};

}  // namespace

absl::StatusOr<Node> ThreadKernel(Sdfg& sdfg, const Group& group,
                                  const Options& options) {
  const LoopPlan plan =
      PlanRows(sdfg, group, Schedule::kThread,
               [](const Nest&) { return std::vector<PlannedLoop>(); });
  ASSIGN_OR_RETURN(Group planned,
                   FollowPlan(sdfg, group, plan, options.float_mode));
  return ThreadKernelBuilder(sdfg, std::move(planned), options).Build();
}

}  // namespace polyloom::gpu
