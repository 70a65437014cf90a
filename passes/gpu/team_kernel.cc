#include "passes/gpu/team_kernel.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/access_pattern.h"
#include "passes/append.h"
#include "passes/gpu/group_plan.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// A member's elements: as many as it should take, and as many as it can hold.
constexpr int64_t kFewestElements = 4;
constexpr int64_t kWantedElements = 16;
constexpr int64_t kMostHeldElements = 32;
// A block of this many warps leaves each thread 128 registers.
constexpr int64_t kMostWarps = 16;
constexpr int64_t kWarpsOfSmallTeams = 4;
constexpr int64_t kLongRow = 1024;

int64_t PowerOfTwoUpTo(int64_t value) {
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

// The dimensions of `nest` that the members of a team divide among themselves.
Dimensions Divided(const Sdfg& sdfg, const Nest& nest, const Dimensions& shared,
                   FloatMode float_mode) {
  Dimensions divided =
      Without(nest.IsReduction() ? nest.Kept() : nest.dimensions, shared);
  if (!divided.empty()) {
    SortByStride(sdfg, nest.tasklet.output, divided);
  } else if (nest.IsReduction() && MayReorder(nest, float_mode)) {
    divided = nest.Reduced();
    if (const std::optional<Memlet> read = LargestRead(sdfg, nest)) {
      SortByStride(sdfg, *read, divided);
    }
  }
  return divided;
}

// Members have elements of their own, or else merge their terms as lanes do.
LoopPlan PlanTeams(const Sdfg& sdfg, const Group& group, FloatMode float_mode) {
  return PlanRows(sdfg, group, Schedule::kGrid, [&](const Nest& nest) {
    const Dimensions divided = Divided(sdfg, nest, group.shared, float_mode);
    return nest.IsReduction() && Without(divided, nest.Reduced()).empty()
               ? LoopsOver(divided, "term", Schedule::kVector)
               : LoopsOver(divided, "element", Schedule::kThread);
  });
}

// Takes a group that follows such a plan.
class TeamKernelBuilder {
 public:
  TeamKernelBuilder(Sdfg& sdfg, Group group, const Team& team,
                    const Options& options)
      : sdfg_(sdfg),
        options_(options),
        group_(std::move(group)),
        team_(team),
        warp_(NewDimension("w", team.warps, Schedule::kWarp)),
        thread_(NewDimension("l", kWarpSize, Schedule::kThread)),
        own_number_(warp_.iterator * kWarpSize + thread_.iterator),
        member_(team.is_across_rows ? SymInt(warp_.iterator)
                                    : Mod(own_number_, team.size)) {}

  Node Build() && {
    const Dimensions& rows = group_.shared;
    const int64_t teams = team_.warps * kWarpSize / team_.size;
    Dimensions grid = rows;
    if (teams > 1) {
      grid = {NewDimension("block", CeilDiv(CountOf(rows), teams))};
      const SymInt row = grid[0].iterator * teams +
                         (team_.is_across_rows ? thread_ : warp_).iterator;
      row_ = Unflatten(rows, row);
      has_row_ = Less(row, CountOf(rows));
    }

    for (Nest& nest : group_.nests) FlattenElements(nest);
    lane_ = ChooseLanes();
    HoldInRegisters(sdfg_, group_, [&](ContainerId id, const Dimensions& own) {
      return AddRegisters(id, own);
    });
    for (const Nest& nest : group_.nests) Add(nest);
    Node kernel =
        KernelNode(std::move(grid), std::move(body_), std::move(locals_));
    RemarkOnLaunch(kernel, team_.warps * kWarpSize, options_.remarks);
    RemarkOnLanes(kernel, lane_, options_.remarks);
    return kernel;
  }

 private:
  static constexpr std::string_view kElement = "#element";

  static std::optional<Dimension> ElementOf(const Dimensions& dimensions) {
    if (dimensions.empty() || dimensions[0].iterator.name != kElement) {
      return std::nullopt;
    }
    return dimensions[0];
  }

  // Makes one dimension of those that the team divides, and puts it first.
  static void FlattenElements(Nest& nest) {
    Dimensions divided = nest.dimensions;
    std::erase_if(divided, [](const Dimension& dimension) {
      return dimension.schedule == Schedule::kSequential;
    });
    if (divided.empty()) return;
    const Dimension element =
        MakeDimension(std::string(kElement), CountOf(divided));
    nest.tasklet =
        Substitute(nest.tasklet, Unflatten(divided, element.iterator));
    nest.dimensions = Without(nest.dimensions, divided);
    nest.dimensions.insert(nest.dimensions.begin(), element);
  }

  // Vectors, if every row is made of them and the most data moves in them.
  Dimension ChooseLanes() const {
    const Nest& largest = group_.nests[Largest(group_.nests)];
    const std::optional<Dimension> element = ElementOf(largest.dimensions);
    const Memlet memlet =
        LargestRead(sdfg_, largest).value_or(largest.tasklet.output);
    Dimension lane = LaneDimension(LanesOf(sdfg_[memlet.container].dtype));
    const auto is_whole = [&](const Nest& nest) {
      const std::optional<Dimension> own = ElementOf(nest.dimensions);
      return !own || Mod(own->end, lane.end) == 0;
    };
    if (!element || Typical(element->end) <= team_.size ||
        !std::ranges::all_of(group_.nests, is_whole)) {
      return LaneDimension(1);
    }
    const Dimension run = NewDimension("run", FloorDiv(element->end, lane.end));
    const Bindings point = {
        {element->iterator.name, run.iterator * lane.end + lane.iterator}};
    return IsWide(sdfg_, Substitute(memlet, point), lane) ? lane
                                                          : LaneDimension(1);
  }

  // The elements that a team takes in one turn.
  SymInt TurnLength() const { return lane_.end * team_.size; }

  // The most turns for a row, if they are few enough to unroll.
  std::optional<int64_t> FewTurns(const Dimension& element) const {
    const int64_t most = element.end.Bounds().max;
    if (most > kMostHeldElements * team_.size) return std::nullopt;
    return CeilDiv(most, TurnLength()).AsConstant();
  }

  ContainerId AddToBlock(ContainerId like, std::string_view suffix, Shape shape,
                         Storage storage) {
    return locals_.emplace_back(AddKernelLocal(
        sdfg_, like, suffix, std::move(shape), sdfg_[like].dtype, storage));
  }

  // Of what does not vary in a row, each member computes its own copy.
  std::optional<Memlet> AddRegisters(ContainerId like, const Dimensions& own) {
    Shape shape = {team_.warps * kWarpSize};
    Indices subscripts = {own_number_};
    if (!own.empty()) {
      if (own.size() > 1 || !ElementOf(own) || !FewTurns(own[0])) {
        return std::nullopt;
      }
      shape.insert(shape.end(), {*FewTurns(own[0]), lane_.end});
      subscripts.insert(subscripts.end(),
                        {FloorDiv(own[0].iterator, TurnLength()),
                         Mod(own[0].iterator, lane_.end)});
    }
    const ContainerId held =
        AddToBlock(like, "held", std::move(shape), Storage::kPerThread);
    if (!own.empty()) held_rows_.insert(held);
    return Memlet{held, std::move(subscripts)};
  }

  Body InRow(Body body) const {
    return If(has_row_, Substituted(std::move(body), row_));
  }

  void AddStep(Body body, std::vector<ContainerId> locals = {}) {
    body_.push_back(
        ThreadMap({warp_, thread_}, std::move(body), std::move(locals)));
  }

  // The points of `nest` that a member runs.
  Body Share(const Nest& nest) const {
    const Dimension element = *ElementOf(nest.dimensions);
    const SymInt first = member_ * lane_.end;
    const std::optional<int64_t> turns = FewTurns(element);
    const Dimension turn =
        turns
            ? NewDimension("turn", *turns, Schedule::kUnrolled)
            : NewDimension("turn", CeilDiv(element.end - first, TurnLength()));
    const SymInt start = turn.iterator * TurnLength() + first;
    const Tasklet tasklet = Substitute(
        nest.tasklet, {{element.iterator.name, start + lane_.iterator}});
    const Dimensions serial =
        Without(Without(nest.dimensions, group_.shared), {element});
    return Over({turn},
                If(turns ? Less(start, element.end) : Predicate(),
                   Over(serial, Over({lane_}, {{tasklet, nest.location}}))));
  }

  void Add(const Nest& nest) {
    const std::optional<Dimension> element = ElementOf(nest.dimensions);
    if (!element) {
      AddWhole(nest);
    } else if (nest.IsReduction() && Contains(nest.Reduced(), *element) &&
               !held_rows_.contains(nest.tasklet.output.container)) {
      AddReduction(nest);
    } else {
      AddStep(InRow(Share(nest)));
    }
  }

  // A nest that is not divided runs in each member that has a copy to write.
  void AddWhole(const Nest& nest) {
    const bool is_held = sdfg_[nest.tasklet.output.container].layout.storage ==
                         Storage::kPerThread;
    AddStep(InRow(If(is_held ? Predicate() : LessEqual(member_, 0),
                     Over(Without(nest.dimensions, group_.shared),
                          {{nest.tasklet, nest.location}}))));
  }

  void AddReduction(Nest nest) {
    const Memlet result = ResultOf(sdfg_, nest);
    const ContainerId like = result.container;
    const Scalar neutral =
        Scalar::Of(Neutral(*result.reduction, sdfg_[like].dtype));
    const auto assign = [&](const Memlet& target, const Scalar& value) {
      return Node{Tasklet{target, value}, nest.location};
    };
    const auto merge = [&](Memlet target, const Memlet& source) {
      target.reduction = result.reduction;
      return assign(target, ReadOf(sdfg_, source));
    };

    // Each lane has a sum, then each thread, then each warp's part of a team.
    const Memlet of_lane{AddLocal(sdfg_, like, "lane", {lane_.end}),
                         {lane_.iterator}};
    const Memlet of_thread =
        team_.is_across_rows
            ? Memlet{AddToBlock(like, "parts", {team_.warps, kWarpSize},
                                Storage::kShared),
                     {warp_.iterator, thread_.iterator}}
            : *AddRegisters(like, {});
    nest.tasklet.output.container = of_lane.container;
    nest.tasklet.output.subscripts = of_lane.subscripts;
    Dimension each_lane = lane_;
    each_lane.schedule = Schedule::kUnrolled;
    Body step = Over({each_lane}, {assign(of_lane, neutral)});
    Append(step, InRow(Share(nest)));
    step.push_back(assign(of_thread, neutral));
    Append(step, Over({each_lane}, {merge(of_thread, of_lane)}));

    Memlet of_warp = of_thread;
    if (!team_.is_across_rows) {
      of_warp = {AddToBlock(like, "parts", {team_.warps}, Storage::kShared),
                 {warp_.iterator}};
      Append(step,
             If(LessEqual(thread_.iterator, 0), {assign(of_warp, neutral)}));
    }
    AddStep(std::move(step), {of_lane.container});
    if (!team_.is_across_rows) AddStep({merge(of_warp, of_thread)});

    Dimensions parts;
    if (team_.is_across_rows || team_.size > kWarpSize) {
      parts = {NewDimension("other", team_.warps, Schedule::kUnrolled)};
      of_warp.subscripts[0] = parts[0].iterator;
    }
    AddWhole({parts, {result, ReadOf(sdfg_, of_warp)}, nest.location});
  }

  Sdfg& sdfg_;
  const Options& options_;
  Group group_;
  const Team team_;
  const Dimension warp_;
  const Dimension thread_;
  const SymInt own_number_;  // In the block.
  const SymInt member_;      // In the team.
  Dimension lane_;
  Bindings row_;
  Predicate has_row_;
  Body body_;
  std::vector<ContainerId> locals_;
  // These vary with the element, even where one turn leaves no subscript that
  // shows it.
  absl::flat_hash_set<ContainerId> held_rows_;
};

}  // namespace

std::optional<Team> ChooseTeam(const Sdfg& sdfg, const Group& group,
                               const Options& options) {
  int64_t length = 1;
  // Few blocks have to cope with the longest rows that may come.
  const bool has_few_rows =
      CountOf(group.shared).Bounds().max <= options.target.multiprocessors;
  for (const Nest& nest : group.nests) {
    const SymInt count =
        CountOf(Divided(sdfg, nest, group.shared, options.float_mode));
    length = std::max(length, Typical(count));
    if (has_few_rows)
      length = std::max(length, std::min(count.Bounds().max, kLongRow));
  }
  const int64_t rows = std::max<int64_t>(TypicalCount(group.shared), 1);
  // The team that would fill the device, if its members still had some work.
  const int64_t filling = PowerOfTwoUpTo(
      std::min(options.target.Capacity() / rows, length / kFewestElements));

  if (IsAcrossRows(sdfg, group.nests[Largest(group.nests)], group.shared)) {
    if (length < kWarpSize || filling < kFewestElements) return std::nullopt;
    const int64_t size = std::min(filling, kMostWarps);
    return Team{.is_across_rows = true, .size = size, .warps = size};
  }
  const bool has_idle_warps = rows * kWarpSize < options.target.Capacity();
  if (length < (has_idle_warps ? kFewestElements : kWarpSize)) {
    return std::nullopt;
  }
  const int64_t size =
      std::clamp(std::max(PowerOfTwoUpTo(length / kWantedElements), filling),
                 kWarpSize, kMostWarps * kWarpSize);
  return Team{.size = size,
              .warps = size > kWarpSize ? size / kWarpSize
                                        : std::min(rows, kWarpsOfSmallTeams)};
}

absl::StatusOr<Node> TeamKernel(Sdfg& sdfg, const Group& group,
                                const Team& team, const Options& options) {
  const LoopPlan plan = PlanTeams(sdfg, group, options.float_mode);
  ASSIGN_OR_RETURN(Group planned,
                   FollowPlan(sdfg, group, plan, options.float_mode));
  return TeamKernelBuilder(sdfg, std::move(planned), team, options).Build();
}

}  // namespace polyloom::gpu
