#include "passes/loops/search_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/loops/block_products.h"
#include "passes/loops/fuse_plans.h"
#include "passes/loops/loop_choices.h"
#include "passes/loops/loop_cost.h"
#include "passes/loops/search_form.h"
#include "passes/loops/search_state.h"
#include "passes/loops/tile_band.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Past this many tests in one search, the source's order is all that is tried.
constexpr int64_t kMaxTests = 1500;
// What a plan has to save to replace one that is closer to the source.
constexpr double kWorthwhile = 0.95;

// What chunks may cost at typical sizes, so that larger ones get threads.
constexpr double kPriceOfChunks = 1.1;

constexpr int64_t kWantedChunks = 8;
constexpr int64_t kRowsPerChunk = 8;
constexpr int64_t kColumnsPerLine = 16;
constexpr int64_t kMostColumnsPerChunk = 512;

void KeepBetter(std::optional<RatedPlan>& best,
                std::optional<RatedPlan> other) {
  if (other && (!best || other->cycles < kWorthwhile * best->cycles)) {
    best = std::move(other);
  }
}

class Search {
 public:
  Search(Sdfg& sdfg, absl::Span<const Nest> nests,
         const ScheduleOptions& options, Tiles tiles)
      : context_{sdfg, nests, options,
                 [this](const SearchState& state) { return PlanAll(state); }},
        tiles_(tiles) {}

  std::optional<RatedPlan> PlanAll(const SearchState& state) {
    std::vector<LoopPlan> plans;
    double cycles = 0;
    for (DependenceGraph& component : state.graph.Components()) {
      SearchState part = state;
      part.graph = std::move(component);
      std::optional<RatedPlan> rated = PlanComponent(part);
      if (!rated) return std::nullopt;
      plans.push_back(std::move(rated->plan));
      cycles += rated->cycles;
    }
    return RatedPlan{FusePlans(context_.nests, state.graph, std::move(plans)),
                     cycles};
  }

 private:
  std::optional<RatedPlan> PlanComponent(const SearchState& state) {
    const std::vector<Member>& members = state.graph.members();
    if (members.size() == 1 && state.free[members[0].nest].empty()) {
      return RatedPlan{LoopPlan::Run(members[0].nest).Where(members[0].filter),
                       NestCycles(context_, state, members[0].nest)};
    }
    std::optional<RatedPlan> best;
    if (tiles_ == Tiles::kOfProducts &&
        (best = PlanBlockProducts(context_, state))) {
      return best;
    }

    std::vector<std::pair<Choice, Carries>> legal;
    for (Choice& choice : Choices(state)) {
      if (!legal.empty() && ++tests_ > kMaxTests) break;
      const Carries carries = state.graph.Test(choice.loop.value_by_nest);
      if (carries != Carries::kIllegal)
        legal.emplace_back(std::move(choice), carries);
    }
    if ((best = PlanAsChosen(state, legal))) return best;

    bool has_independent_loop = false;
    std::optional<RatedPlan> for_larger;
    for (const auto& [choice, carries] : legal) {
      if (carries != Carries::kNothing) continue;
      has_independent_loop = true;
      if (!state.may_use_threads) continue;
      KeepBetter(best, PlanOnThreads(state, choice, for_larger));
    }
    if (best) return best;

    for (const auto& [choice, carries] : legal) {
      if (best && tests_ > kMaxTests) return best;
      KeepBetter(best, PlanLoop(state, choice, carries));
    }
    if (for_larger && best &&
        for_larger->cycles <= kPriceOfChunks * best->cycles) {
      return for_larger;
    }
    if (has_independent_loop || tests_ > kMaxTests) return best;
    KeepBetter(best, PlanAroundPivot(state));
    if (tiles_ != Tiles::kNone)
      KeepBetter(best, PlanTiledBand(context_, state));
    KeepBetter(best, PlanDiagonals(state));
    return best;
  }

  // Nothing unless the chooser overrules the ranking with a feasible step.
  std::optional<RatedPlan> PlanAsChosen(
      const SearchState& state,
      const std::vector<std::pair<Choice, Carries>>& legal) {
    if (!context_.options.chooser || !state.may_use_threads) return {};
    const size_t largest = LargestNest(context_, state);
    if (state.free[largest].size() < 2) return {};
    std::optional<RatedPlan> unused;
    using Step = std::function<std::optional<RatedPlan>()>;
    std::vector<Candidate<Step>> steps = {
        {"by cost", [] { return std::nullopt; }}};
    for (const auto& [choice, carries] : legal) {
      const size_t depth =
          DepthOf(context_.nests[largest], choice.fixed.at(largest));
      if (carries == Carries::kNothing) {
        steps.push_back({absl::StrCat(depth, " on threads"),
                         [&] { return PlanOnThreads(state, choice, unused); }});
      }
      steps.push_back({absl::StrCat(depth, " in order"),
                       [&] { return PlanLoop(state, choice, carries); }});
    }
    if (tiles_ != Tiles::kNone) {
      steps.push_back(
          {"tiles", [&] { return PlanTiledBand(context_, state); }});
    }
    return Choose(context_.options.chooser, "next loop",
                  FormOf(context_, state), std::move(steps))();
  }

  std::optional<RatedPlan> PlanLoop(const SearchState& state,
                                    const Choice& choice, Carries carries) {
    const size_t largest = LargestNest(context_, state);
    SearchState inside = state.Inside(
        choice.loop, static_cast<double>(Extent(state, context_.nests[largest],
                                                choice.fixed.at(largest))));
    for (const auto& [nest, dimension] : choice.fixed) {
      std::erase(inside.free[nest], dimension);
      const std::optional<InnerLoop>& around = state.inner[nest];
      inside.inner[nest] = {dimension, carries, state.is_skewed,
                            around && around->carries == Carries::kOrder};
    }
    inside.is_skewed = state.is_skewed || choice.is_skewed;
    std::optional<RatedPlan> rated = PlanAll(inside);
    if (rated) rated->plan = std::move(rated->plan).In({choice.loop});
    return rated;
  }

  // Threads share chunks of the loop, which stays free to go anywhere within
  // them. If that does not pay at typical sizes, but a single launch may be
  // larger, the plan competes for `for_larger` instead.
  std::optional<RatedPlan> PlanOnThreads(const SearchState& state,
                                         const Choice& choice,
                                         std::optional<RatedPlan>& for_larger) {
    const size_t largest = LargestNest(context_, state);
    const Nest& nest = context_.nests[largest];
    const Dimension& dimension = choice.fixed.at(largest);
    const int64_t extent = Extent(state, nest, dimension);
    const int64_t size = ChooseSize(
        context_.options.chooser,
        absl::StrCat("chunk of loop ", DepthOf(nest, dimension)),
        FormOf(context_, state), ChunkSizes(nest, dimension, extent));
    const auto chunks = static_cast<double>(CeilQuotient(extent, size));
    if (chunks < 2) return std::nullopt;

    PlannedLoop loop{"chunk", {}, Schedule::kParallel};
    for (const auto& [position, fixed] : choice.fixed) {
      loop.value_by_nest[position] = FloorDiv(fixed.iterator, size);
      if (IsUneven(context_.nests[position], state.free[position], fixed)) {
        loop.schedule = Schedule::kBalanced;
      }
    }
    SearchState inside = state.Inside(loop, chunks);
    for (const auto& [position, fixed] : choice.fixed) {
      inside.tiled[fixed.iterator.name] = size;
    }
    if (size == 1) inside.tiled = state.tiled;
    std::optional<RatedPlan> rated =
        size == 1 ? PlanLoop(inside, choice, Carries::kNothing)
                  : PlanAll(inside);
    if (!rated) return std::nullopt;
    const std::optional<double> shared =
        CyclesOnThreads(context_, state, rated->cycles, state.runs, chunks);
    rated->plan = std::move(rated->plan).In({loop});
    if (shared) return RatedPlan{std::move(rated->plan), *shared};
    if (state.runs == 1 && MayBeLarger(nest) && !SharesAPass(nest)) {
      KeepBetter(for_larger, rated);
    }
    return std::nullopt;
  }

  // Whether `nest` is in one loop with another, and one of them reduces along
  // it. On threads they would each make a pass of their own over the data.
  bool SharesAPass(const Nest& nest) const {
    const auto reduces = [](const Nest& inner) {
      return !Uses(inner.tasklet.output, inner.dimensions.front());
    };
    return std::ranges::any_of(context_.nests, [&](const Nest& other) {
      return &other != &nest && CommonLoops(nest, other) > 0 &&
             (reduces(nest) || reduces(other));
    });
  }

  // The most promising first.
  std::vector<int64_t> ChunkSizes(const Nest& nest, const Dimension& dimension,
                                  int64_t extent) const {
    const auto is_contiguous = [&](const Memlet& memlet) {
      return std::abs(Stride(context_.sdfg, memlet, dimension).value_or(2)) < 2;
    };
    // Only many columns are work for threads, whatever their typical number.
    const int64_t share = nest.dimensions.size() == 1 && MayBeLarger(nest)
                              ? kMostColumnsPerChunk
                              : CeilQuotient(extent, kWantedChunks);
    std::vector<int64_t> sizes;
    if (nest.dimensions.size() == 1 ||
        std::ranges::all_of(nest.Memlets(), is_contiguous)) {
      const int64_t size =
          std::min(kMostColumnsPerChunk, RoundUp(share, kColumnsPerLine));
      sizes = {size, 2 * size, RoundUp(size / 4, kColumnsPerLine), 4 * size};
    } else {
      // Three more loops are work enough, and may be a matrix product.
      const bool is_batch = nest.dimensions.size() > 3 && nest.IsReduction();
      sizes = {is_batch || share < kRowsPerChunk ? 1 : kRowsPerChunk,
               4 * kRowsPerChunk, kRowsPerChunk, 1};
    }
    // Others are candidates only if they give more than one chunk.
    sizes.erase(std::remove_if(sizes.begin() + 1, sizes.end(),
                               [&](int64_t size) { return size >= extent; }),
                sizes.end());
    return sizes;
  }

  // Whether the work in an iteration of `dimension` depends on which it is.
  static bool IsUneven(const Nest& nest, const Dimensions& free,
                       const Dimension& dimension) {
    const auto uses_it = [&](const SymInt& value) {
      return Uses(value, dimension.iterator.name);
    };
    return nest.condition || UsesAny(dimension.extent(), free) ||
           std::ranges::any_of(nest.guard.conditions(), uses_it) ||
           std::ranges::any_of(ExtentsOf(free), uses_it);
  }

  std::optional<RatedPlan> PlanAroundPivot(const SearchState& state) {
    const std::optional<SearchState> split =
        SplitAtPivot(context_.nests, state);
    std::optional<RatedPlan> rated = split ? PlanAll(*split) : std::nullopt;
    // Each part was rated as if it had all the points.
    if (rated)
      rated->cycles /= static_cast<double>(split->graph.members().size());
    return rated;
  }

  // Where both of the last two loops carry a recurrence, the points of a
  // diagonal may still be independent, and overlap in the pipeline.
  std::optional<RatedPlan> PlanDiagonals(const SearchState& state) {
    for (const int64_t slope : {1, 2}) {
      Choice diagonal{.is_skewed = true};
      for (const Member& member : state.graph.members()) {
        const Dimensions& free = state.free[member.nest];
        if (free.size() != 2 || state.is_skewed) return std::nullopt;
        diagonal = diagonal.With(member.nest, free[1]);
        diagonal.loop.value_by_nest[member.nest] =
            free[0].iterator * slope + free[1].iterator;
      }
      diagonal.loop.name = "diagonal";
      diagonal.loop.remarks = {WavefrontRemark()};
      const LoopValues& values = diagonal.loop.value_by_nest;
      if (state.graph.Test(values) == Carries::kIllegal) continue;
      const DependenceGraph inside = state.graph.Inside(values);
      if (inside.Test(Choices(state).front().loop.value_by_nest) ==
          Carries::kNothing) {
        return PlanLoop(state, diagonal, Carries::kOrder);
      }
    }
    return std::nullopt;
  }

  const SearchContext context_;
  const Tiles tiles_;
  int64_t tests_ = 0;
};

}  // namespace

absl::StatusOr<LoopPlan> SearchPlan(Sdfg& sdfg, absl::Span<const Nest> nests,
                                    const ScheduleOptions& options,
                                    Tiles tiles) {
  ASSIGN_OR_RETURN(DependenceGraph graph,
                   DependenceGraph::Of(nests, options.float_mode));
  SearchState state{std::move(graph)};
  for (const Nest& nest : nests) state.free.push_back(nest.dimensions);
  state.inner.resize(nests.size());
  std::optional<RatedPlan> best =
      Search(sdfg, nests, options, tiles).PlanAll(state);
  if (!best) return Unsupported("no order of the loops was proved legal");
  return std::move(best->plan);
}

}  // namespace polyloom
