#include "compiler/explain/subject.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace polyloom::explain {
namespace {

// Fills and packing would bury what matters.
constexpr double kNegligibleShare = 0.03;

bool RaisesAFault(const Sdfg& sdfg, const Step& step) {
  return std::ranges::any_of(step.placements, [&](const Placement* placement) {
    return sdfg[placement->tasklet()->output.container].role == Role::kFault;
  });
}

// The pieces of a statement in loops are one step, wherever they are.
std::vector<Step> StepsOf(const Sdfg& sdfg, const Subject& subject) {
  std::vector<Step> steps;
  double total = 0;
  for (const Placement* placement : subject.placements) {
    if (placement->tasklet() == nullptr) continue;
    if (steps.empty() ||
        (!subject.IsInSourceLoop() &&
         steps.back().placements.back()->Nest() != placement->Nest())) {
      steps.emplace_back();
    }
    steps.back().placements.push_back(placement);
    steps.back().work += placement->work;
    total += placement->work;
  }
  const auto is_check = [&](const Step& step) {
    return RaisesAFault(sdfg, step);
  };
  if (!std::ranges::all_of(steps, is_check)) std::erase_if(steps, is_check);
  if (steps.empty()) return steps;
  const double most = std::ranges::max(steps, {}, &Step::work).work;
  std::erase_if(steps, [&](const Step& step) {
    return step.work < kNegligibleShare * most;
  });
  // At typical sizes a loop may not run at all.
  if (total == 0) steps.resize(1);
  for (Step& step : steps) {
    std::ranges::stable_sort(step.placements, std::greater{}, &Placement::work);
  }
  return steps;
}

}  // namespace

bool Subject::IsInSourceLoop() const {
  const std::vector<Level>& levels = main->source.levels;
  return main->source.tasklet() != nullptr && !levels.empty() &&
         std::ranges::all_of(levels, &Level::IsOrdered);
}

Subjects::Subjects(const Trace& trace, const Settings& settings, SiteId first)
    : trace(trace),
      settings(settings),
      statements(AnalyzeStatements(trace, settings.float_mode)),
      placements(Place(trace.optimized)) {
  for (const Statement& statement : statements) {
    const std::string location = statement.source.node->location.ToString();
    const auto [entry, is_new] = positions_.try_emplace(location, all.size());
    if (is_new) {
      all.push_back({.id = SiteId{static_cast<size_t>(first) + all.size()},
                     .location = location,
                     .main = &statement});
    }
    Subject& subject = all[entry->second];
    subject.statements.push_back(&statement);
    if (statement.source.work > subject.main->source.work) {
      subject.main = &statement;
    }
  }
  for (const Placement& placement : placements) {
    const auto found = positions_.find(placement.node->location.ToString());
    if (found == positions_.end()) continue;
    all[found->second].placements.push_back(&placement);
  }
  for (Subject& subject : all)
    subject.steps = StepsOf(trace.optimized, subject);
}

const Subject* Subjects::At(const std::string& location) const {
  const auto found = positions_.find(location);
  return found == positions_.end() ? nullptr : &all[found->second];
}

std::vector<const Refusal*> Subjects::RefusalsOf(const Subject& subject) const {
  std::vector<const Refusal*> refusals;
  for (const Refusal& refusal : trace.refusals) {
    if (refusal.location == subject.location ||
        (subject.IsInSourceLoop() && refusal.location == subject.main->run)) {
      refusals.push_back(&refusal);
    }
  }
  return refusals;
}

}  // namespace polyloom::explain
