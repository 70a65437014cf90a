#include "passes/gpu/parallelize_loops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/access_pattern.h"
#include "passes/contraction/block_kernel.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/step_blocks.h"
#include "passes/loops/fuse_plans.h"
#include "passes/loops/loop_choices.h"
#include "passes/loops/loop_cost.h"
#include "passes/loops/optimize_loops.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// Past this many tests in one search, the first plan that works is taken.
constexpr int64_t kMaxTests = 1500;
// What a plan has to save to replace one that is closer to the source.
constexpr double kWorthwhile = 0.9;

// In cycles.
constexpr double kLaunch = 5000;
// A step of a loop that JoinSmallKernels() leaves to one block.
constexpr double kBarrier = 500;
constexpr double kPointInSeries = 100;
// For one multiprocessor.
constexpr double kCoalescedPoint = 0.25;
constexpr double kScatteredPoint = 2;
constexpr double kPointOfATile = 0.03;
// The threads that share the terms of one result.
constexpr double kTeam = 256;

// Wavefronts, as the factors of the outermost loops that are still free. Those
// of one length are in order of steepness.
struct Slopes {
  size_t loops;
  int64_t factors[3];
};
constexpr Slopes kWavefronts[] = {
    {2, {1, 1}}, {2, {2, 1}}, {3, {1, 1, 1}}, {3, {2, 1, 1}}, {3, {4, 2, 1}}};

// Wavefronts and blocks make loops that isl may fail to generate.
enum class Loops : uint8_t { kAny, kOfTheSource };

struct HostPlan {
  LoopPlan plan;
  double cycles = 0;  // Of one run.
  bool uses_threads = false;
};

void KeepBetter(std::optional<HostPlan>& best, std::optional<HostPlan> other) {
  if (other && (!best || other->cycles < kWorthwhile * best->cycles)) {
    best = std::move(other);
  }
}

SearchState Inside(const SearchState& state, const Choice& choice) {
  SearchState inside = state.Inside(choice.loop, 1);
  for (const auto& [nest, dimension] : choice.fixed) {
    std::erase(inside.free[nest], dimension);
  }
  return inside;
}

std::vector<SearchState> Components(const SearchState& state) {
  std::vector<SearchState> parts;
  for (DependenceGraph& component : state.graph.Components()) {
    parts.emplace_back(state).graph = std::move(component);
  }
  return parts;
}

class Search {
 public:
  Search(Sdfg& sdfg, absl::Span<const Nest> nests, const GpuTarget& target,
         Loops allowed)
      : sdfg_(sdfg), nests_(nests), target_(target), allowed_(allowed) {}

  // Each component on its own, since what is worth fusing is fused later.
  std::optional<HostPlan> OnHost(const SearchState& state) {
    HostPlan all;
    for (const SearchState& component : Components(state)) {
      std::optional<HostPlan> part = ComponentOnHost(component);
      if (!part) return std::nullopt;
      all.plan.children.push_back(std::move(part->plan));
      all.cycles += part->cycles;
      all.uses_threads = all.uses_threads || part->uses_threads;
    }
    return all;
  }

 private:
  Carries Test(const SearchState& state, const Choice& choice) {
    ++tests_;
    return state.graph.Test(choice.loop.value_by_nest);
  }

  double Steps(const SearchState& state, const Member& member,
               const Dimension& dimension) const {
    return static_cast<double>(
        blocks_ && blocks_->Confine(member, dimension)
            ? kStepsOfABlock
            : Extent(state, nests_[member.nest], dimension));
  }

  double Steps(const SearchState& state, const Choice& choice) const {
    double most = 1;
    for (const Member& member : state.graph.members()) {
      most = std::max(most, Steps(state, member, choice.fixed.at(member.nest)));
    }
    return most;
  }

  double Points(const SearchState& state, const Member& member) const {
    double points = 1;
    for (const Dimension& dimension : state.free[member.nest]) {
      points *= Steps(state, member, dimension);
    }
    return points;
  }

  Member Largest(const SearchState& state) const {
    return std::ranges::max(
        state.graph.members(), {},
        [&](const Member& member) { return Points(state, member); });
  }

  bool IsOnDiagonal(const SearchState& state) const {
    return blocks_ &&
           std::ranges::all_of(
               state.graph.members(), [&](const Member& member) {
                 return std::ranges::all_of(
                     state.free[member.nest], [&](const Dimension& dimension) {
                       return blocks_->Confine(member, dimension);
                     });
               });
  }

  // Whether TileProducts() will take the kernel over `band`.
  bool IsProduct(const SearchState& state,
                 const std::vector<Choice>& band) const {
    const std::vector<Member>& members = state.graph.members();
    return members.size() == 1 && band.size() == 2 &&
           MatchMatrixProduct(sdfg_, nests_[members[0].nest],
                              state.free[members[0].nest]);
  }

  std::optional<HostPlan> ComponentOnHost(const SearchState& state) {
    // All independent loops go to threads.
    std::vector<Choice> band;
    SearchState inside = state;
    while (std::optional<Choice> choice = IndependentLoop(inside)) {
      choice->loop.schedule = Schedule::kParallel;
      inside = Inside(inside, band.emplace_back(*std::move(choice)));
    }
    const bool is_nest = OnlyTermsRemain(inside);
    std::optional<HostPlan> best = AsKernel(state, band, inside, is_nest);
    if (is_nest || (best && IsProduct(state, band))) return best;

    for (const Choice& choice : Choices(state)) {
      if (best && best->uses_threads && tests_ > kMaxTests) return best;
      const Carries carries = Test(state, choice);
      if (carries == Carries::kNothing || carries == Carries::kIllegal)
        continue;
      KeepBetter(best, InHostLoop(Inside(state, choice), choice.loop,
                                  Steps(state, choice)));
      KeepBetter(best, InBlocks(state, choice));
      if (tests_ > kMaxTests) return best;
    }
    if (const std::optional<SearchState> split = SplitAtPivot(nests_, state)) {
      KeepBetter(best, InParts(*split));
    }
    if (band.empty() && allowed_ == Loops::kAny && !blocks_ &&
        !state.is_skewed) {
      KeepBetter(best, InWavefronts(state));
    }
    return best;
  }

  std::optional<Choice> IndependentLoop(const SearchState& state) {
    for (Choice& choice : Choices(state)) {
      if (Test(state, choice) == Carries::kNothing) return std::move(choice);
    }
    return std::nullopt;
  }

  // Whether the free loops of `state` just run through one result's terms.
  bool OnlyTermsRemain(const SearchState& state) {
    if (state.graph.members().size() != 1) return false;
    const size_t position = state.graph.members()[0].nest;
    const Dimensions terms = nests_[position].Reduced();
    return std::ranges::all_of(state.free[position], [&](const Dimension& d) {
      return Contains(terms, d) &&
             Test(state, Choice().With(position, d)) == Carries::kReductions;
    });
  }

  std::optional<HostPlan> AsKernel(const SearchState& state,
                                   const std::vector<Choice>& band,
                                   const SearchState& inside, bool is_nest) {
    std::optional<LoopPlan> plan = InThread(inside);
    if (!plan) return std::nullopt;
    const Member largest = Largest(state);
    bool coalesces = is_nest;
    std::vector<PlannedLoop> loops;
    for (const Choice& choice : band) {
      loops.push_back(choice.loop);
      for (const Memlet& memlet : nests_[largest.nest].Memlets()) {
        const auto stride =
            Stride(sdfg_, memlet, choice.fixed.at(largest.nest));
        coalesces = coalesces || std::abs(stride.value_or(0)) == 1;
      }
    }
    double points = 0;
    double in_series = 0;
    for (const Member& member : state.graph.members()) {
      points += Points(state, member) * share_;
      in_series += Points(inside, member) / (is_nest ? kTeam : 1);
    }
    // Several rows with terms would take a block each.
    const bool is_joined =
        IsOnDiagonal(state) &&
        (band.empty() || Points(inside, Largest(inside)) == 1);
    const double point = IsProduct(state, band) ? kPointOfATile
                         : coalesces            ? kCoalescedPoint
                                                : kScatteredPoint;
    const double cycles =
        (is_joined ? kBarrier : kLaunch) +
        std::max(in_series * kPointInSeries,
                 points * point / static_cast<double>(target_.multiprocessors));
    return HostPlan{std::move(*plan).In(std::move(loops)), cycles,
                    !band.empty() || (is_nest && points > 1)};
  }

  // As near to the source's order as is legal.
  std::optional<LoopPlan> InThread(const SearchState& state) {
    std::vector<LoopPlan> plans;
    for (const SearchState& component : Components(state)) {
      std::optional<LoopPlan> plan = ComponentInThread(component);
      if (!plan) return std::nullopt;
      plans.push_back(*std::move(plan));
    }
    return FusePlans(nests_, state.graph, std::move(plans));
  }

  std::optional<LoopPlan> ComponentInThread(const SearchState& state) {
    const std::vector<Member>& members = state.graph.members();
    if (members.size() == 1 && state.free[members[0].nest].empty()) {
      return LoopPlan::Run(members[0].nest).Where(members[0].filter);
    }
    for (const Choice& choice : Choices(state)) {
      if (Test(state, choice) == Carries::kIllegal) continue;
      if (std::optional<LoopPlan> plan = InThread(Inside(state, choice))) {
        return std::move(*plan).In({choice.loop});
      }
      if (tests_ > kMaxTests) break;
    }
    return std::nullopt;
  }

  std::optional<HostPlan> InHostLoop(const SearchState& inside,
                                     const PlannedLoop& loop, double steps) {
    std::optional<HostPlan> rated = OnHost(inside);
    if (!rated || !rated->uses_threads) return std::nullopt;
    return HostPlan{std::move(rated->plan).In({loop}), steps * rated->cycles,
                    true};
  }

  std::optional<HostPlan> InBlocks(const SearchState& state,
                                   const Choice& steps) {
    if (allowed_ != Loops::kAny || blocks_ || state.is_skewed) {
      return std::nullopt;
    }
    const double count = Steps(state, steps) / kStepsOfABlock;
    blocks_ = CutIntoBlocks(nests_, state, steps);
    if (!blocks_) return std::nullopt;
    std::optional<HostPlan> rated =
        InHostLoop(blocks_->inside, blocks_->loop, count);
    blocks_.reset();
    return rated;
  }

  std::optional<HostPlan> InParts(const SearchState& split) {
    const double whole = share_;
    share_ /= static_cast<double>(split.graph.members().size());
    std::optional<HostPlan> rated = OnHost(split);
    share_ = whole;
    return rated;
  }

  std::optional<HostPlan> InWavefronts(const SearchState& state) {
    const Member largest = Largest(state);
    std::optional<HostPlan> best;
    size_t depth_done = 0;
    for (const auto& [loops, slopes] : kWavefronts) {
      if (loops == depth_done) continue;
      // A front takes the place of the last of its loops.
      Choice front;
      double steps = 0;
      for (const Member& member : state.graph.members()) {
        const Dimensions& free = state.free[member.nest];
        if (free.size() < loops) return best;
        SymInt value = 0;
        for (size_t i = 0; i < loops; ++i) {
          value = value + free[i].iterator * slopes[i];
          if (member.nest != largest.nest) continue;
          steps +=
              static_cast<double>(slopes[i]) * Steps(state, largest, free[i]);
        }
        front = front.With(member.nest, free[loops - 1]);
        front.loop.value_by_nest[member.nest] = value;
      }
      front.loop.name = "front";
      front.loop.remarks = {WavefrontRemark()};
      if (Test(state, front) == Carries::kIllegal) continue;
      SearchState inside = Inside(state, front);
      inside.is_skewed = true;
      if (Test(inside, Choices(inside).front()) != Carries::kNothing) continue;
      depth_done = loops;
      KeepBetter(best, InHostLoop(inside, front.loop, steps));
    }
    return best;
  }

  const Sdfg& sdfg_;
  absl::Span<const Nest> nests_;
  const GpuTarget& target_;
  const Loops allowed_;
  // The part of its nest's points that a member has, after splits at pivots.
  double share_ = 1;
  // Set while the search is within one of them.
  std::optional<StepBlocks> blocks_;
  int64_t tests_ = 0;
};

// Makes the middle step of each loop its typical one, by which the kernels
// inside get their sizes.
void CenterIterators(Body& body) {
  for (Node& root : body) {
    EditEachNode(root, [](Node& node) {
      Loop* loop = node.As<Loop>();
      if (loop == nullptr) return;
      Symbol& iterator = loop->iterator;
      iterator.typical =
          std::clamp(Typical(FloorDiv(loop->begin + loop->end, 2)),
                     iterator.range.min, iterator.range.max);
      loop->body =
          Substituted(std::move(loop->body), {{iterator.name, iterator}});
    });
  }
}

absl::StatusOr<Body> Parallelize(Sdfg& sdfg, const LoopRun& run,
                                 const Options& options, Loops allowed) {
  ASSIGN_OR_RETURN(DependenceGraph graph,
                   DependenceGraph::Of(run.nests, options.float_mode));
  SearchState state{std::move(graph)};
  for (const Nest& nest : run.nests) state.free.push_back(nest.dimensions);
  const std::optional<HostPlan> best =
      Search(sdfg, run.nests, options.target, allowed).OnHost(state);
  if (!best) return Unsupported("no order of the loops was proved legal");
  ASSIGN_OR_RETURN(Body body,
                   ApplyPlan(sdfg, run.nests, best->plan, run.scratch,
                             options.float_mode, options.remarks));
  CenterIterators(body);
  return body;
}

}  // namespace

void ParallelizeLoops(Sdfg& sdfg, const Options& options) {
  const size_t mark = options.remarks.Mark();
  RewriteLoopRuns(
      sdfg, {.float_mode = options.float_mode, .remarks = options.remarks},
      [&](const LoopRun& run) {
        absl::StatusOr<Body> body =
            Parallelize(sdfg, run, options, Loops::kAny);
        if (body.ok()) return body;
        return Parallelize(sdfg, run, options, Loops::kOfTheSource);
      });
  // Later stages choose threads, vectors and tiles, within the dependences.
  for (Remark& remark : options.remarks.TakeSince(mark)) {
    if (remark.topic <= Topic::kFused ||
        (remark.outcome == Outcome::kForbidden &&
         remark.topic != Topic::kVectorized))
      options.remarks.Add(std::move(remark));
  }
}

}  // namespace polyloom::gpu
