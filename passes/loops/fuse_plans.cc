#include "passes/loops/fuse_plans.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace polyloom {
namespace {

// More statements in one loop run out of registers and of prefetch streams.
constexpr size_t kMaxFusedNests = 8;

// Appends `plan`, or its children if it is a bare sequence.
void AppendSteps(LoopPlan plan, std::vector<LoopPlan>& steps) {
  if (plan.nest || !plan.loops.empty() || !plan.filter.always()) {
    steps.push_back(std::move(plan));
    return;
  }
  for (LoopPlan& child : plan.children) AppendSteps(std::move(child), steps);
}

DependenceGraph Under(const DependenceGraph& graph, const LoopValues& loop) {
  return graph.Select(
      [&](const Member& member) { return loop.contains(member.nest); });
}

// The one loop for both plans, if they can share their outermost one.
std::optional<PlannedLoop> SharedLoop(absl::Span<const Nest> nests,
                                      const DependenceGraph& graph,
                                      const LoopPlan& a, const LoopPlan& b) {
  if (a.loops.size() != 1 || b.loops.size() != 1) return std::nullopt;
  const Schedule first = a.loops[0].schedule;
  const Schedule second = b.loops[0].schedule;
  if (first != second && !(IsThreaded(first) && IsThreaded(second))) {
    return std::nullopt;
  }
  const LoopValues& of_a = a.loops[0].value_by_nest;
  const LoopValues& of_b = b.loops[0].value_by_nest;
  PlannedLoop shared = a.loops[0];
  if (first != second) shared.schedule = Schedule::kBalanced;
  LoopValues& values = shared.value_by_nest;
  values.insert(of_b.begin(), of_b.end());
  // Under different guards, statements would test them at every step.
  const auto is_like_first = [&](const auto& entry) {
    const auto& [model, value] = *values.begin();
    const Nest& nest = nests[entry.first];
    return entry.second == value && nest.guard == nests[model].guard;
  };
  if (values.size() != of_a.size() + of_b.size() ||
      values.size() > kMaxFusedNests ||
      !std::ranges::all_of(values, is_like_first)) {
    return std::nullopt;
  }
  const DependenceGraph both = Under(graph, values);
  if (!std::ranges::all_of(both.members(), &Predicate::always,
                           &Member::filter)) {
    return std::nullopt;
  }
  const Carries together = both.Test(values);
  if (together == Carries::kNothing) return shared;
  const bool loses_nothing = together != Carries::kIllegal &&
                             Under(both, of_a).Test(of_a) == together &&
                             Under(both, of_b).Test(of_b) == together;
  return loses_nothing ? std::optional(shared) : std::nullopt;
}

}  // namespace

LoopPlan FusePlans(absl::Span<const Nest> nests, const DependenceGraph& graph,
                   std::vector<LoopPlan> plans) {
  std::vector<LoopPlan> steps;
  AppendSteps(LoopPlan::Sequence(std::move(plans)), steps);
  std::vector<LoopPlan> fused;
  for (LoopPlan& next : steps) {
    const std::optional<PlannedLoop> shared =
        fused.empty() ? std::nullopt
                      : SharedLoop(nests, graph, fused.back(), next);
    if (!shared) {
      fused.push_back(std::move(next));
      continue;
    }
    const LoopValues& values = shared->value_by_nest;
    fused.back().loops.clear();
    next.loops.clear();
    fused.back() = FusePlans(nests, Under(graph, values).Inside(values),
                             {std::move(fused.back()), std::move(next)})
                       .In({*shared});
  }
  return LoopPlan::Sequence(std::move(fused));
}

}  // namespace polyloom
