#include "compiler/explain/sites.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/explain/achievements.h"
#include "compiler/explain/fusion.h"
#include "compiler/explain/obstacles.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

// Shares of a step's work. Between these two, a finding gives the share.
constexpr double kHardlyAny = 0.15;
constexpr double kNearlyAll = 0.85;

// Copies only feed a tile. On a GPU, vectors are a matter of the accesses to
// global memory.
bool Counts(Aspect aspect, const Subjects& subjects,
            const Placement& placement) {
  if (aspect == Aspect::kTiled) {
    const Tasklet& tasklet = *placement.tasklet();
    return tasklet.output.reduction || Arity(tasklet.value.op()) > 0;
  }
  return aspect != Aspect::kVectorized || !subjects.settings.on_gpu ||
         std::ranges::any_of(
             ContainersOf(*placement.node), [&](ContainerId id) {
               return subjects.trace.optimized[id].role != Role::kLocal;
             });
}

// Each side is described by its tasklet that does the most.
std::vector<Finding> Judge(Aspect aspect, const Subjects& subjects,
                           const Subject& subject, const Step& step) {
  std::vector<const Placement*> counted = step.placements;
  std::erase_if(counted, [&](const Placement* placement) {
    return !Counts(aspect, subjects, *placement);
  });
  if (counted.empty()) counted = step.placements;
  std::optional<std::string> achievement;
  const Placement* behind = nullptr;
  double done = 0;
  double all = 0;
  for (const Placement* placement : counted) {
    auto own = Achievement(aspect, subjects, subject, *placement);
    all += placement->work;
    if (own) done += placement->work;
    if (!own && behind == nullptr) behind = placement;
    if (!achievement) achievement = std::move(own);
  }
  const double share = all > 0 ? done / all : achievement ? 1 : 0;
  const auto percent = std::lround(share * 10) * 10;
  std::vector<Finding> findings;
  if (share > kHardlyAny) {
    findings.push_back({aspect, true,
                        share >= kNearlyAll ? Say(*achievement)
                                            : Say(*achievement, ", for about ",
                                                  percent, "% of the work")});
  }
  if (share < 0.5) {
    for (Finding& reason : Obstacles(aspect, subjects, subject, *behind)) {
      if (share > kHardlyAny) reason.text = Say("for the rest, ", reason.text);
      findings.push_back(std::move(reason));
    }
  }
  return findings;
}

// What holds for only some steps says for how many.
std::vector<Finding> Judge(Aspect aspect, const Subjects& subjects,
                           const Subject& subject) {
  std::vector<Finding> all;
  for (const Step& step : subject.steps) {
    for (Finding& finding : Judge(aspect, subjects, subject, step)) {
      all.push_back(std::move(finding));
    }
  }
  std::ranges::stable_partition(all, &Finding::is_done);
  std::vector<Finding> distinct;
  for (auto finding = all.begin(); finding != all.end(); ++finding) {
    if (std::find(all.begin(), finding, *finding) != finding) continue;
    const auto count = std::ranges::count(all, *finding);
    Phrase& text = distinct.emplace_back(*finding).text;
    if (count < std::ssize(subject.steps)) {
      text = Say(text, " (", count, " of ", subject.steps.size(), " nests)");
    }
  }
  return distinct;
}

std::vector<Finding> ScheduleOf(const Subjects& subjects,
                                const Subject& subject) {
  // The maps around a vendor's call only copy, or add a bias.
  for (const Placement* placement : subject.placements) {
    if (const auto* call = placement->node->As<LibraryNode>()) {
      return {{Aspect::kNote, true,
               Say("runs in ", call->op == "convolution" ? "cuDNN" : "cuBLASLt",
                   ", which chooses its own tiles and threads")}};
    }
  }
  std::vector<Finding> findings;
  for (const Aspect aspect :
       {Aspect::kTiled, Aspect::kVectorized, Aspect::kParallel}) {
    for (Finding& finding : Judge(aspect, subjects, subject)) {
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

// As in "linear -> float32[128, 768]".
std::string Summary(const Sdfg& source, const Subject& subject) {
  constexpr size_t kMostNames = 4;
  std::vector<std::string_view> calls;
  std::vector<std::string_view> operations;
  const auto add = [](std::vector<std::string_view>& names,
                      std::string_view name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  const Container* result = nullptr;
  for (const Statement* statement : subject.statements) {
    const Node& node = *statement->source.node;
    const std::vector<ContainerId> written = ContainersOf(node, Access::kWrite);
    if (written.empty() || source[written[0]].role == Role::kFault) continue;
    result = &source[written[0]];
    if (const auto* call = node.As<LibraryNode>()) {
      add(calls, call->op);
      continue;
    }
    const Tasklet& tasklet = *node.As<Tasklet>();
    for (const Scalar& part : PostOrder(tasklet.value)) {
      if (Arity(part.op()) > 0) add(operations, Name(part.op()));
    }
    if (tasklet.output.reduction) add(operations, "reduce");
  }
  if (result == nullptr) return "a check";
  std::vector<std::string_view>& names = calls.empty() ? operations : calls;
  if (names.empty()) names = {"copy"};
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.back() = "...";
  }
  return absl::StrCat(absl::StrJoin(names, ", "), " -> ",
                      TypeString(result->dtype, result->shape));
}

}  // namespace

void AddSites(size_t trace, const Settings& settings,
              Explanation& explanation) {
  const Subjects subjects(explanation.traces[trace], settings,
                          SiteId{explanation.sites.size()});
  std::map<SiteId, Absorption> absorbed;
  std::map<SiteId, std::vector<SiteId>> guests;
  for (const Subject& subject : subjects.all) {
    std::optional<Absorption> absorption = AbsorptionOf(subjects, subject);
    if (!absorption) continue;
    for (const SiteId host : absorption->hosts) {
      guests[host].push_back(subject.id);
    }
    absorbed[subject.id] = *std::move(absorption);
  }

  std::set<const Refusal*> placed;
  for (const Subject& subject : subjects.all) {
    Site& site = explanation.sites.emplace_back(
        subject.main->source.node->location, trace,
        Summary(subjects.trace.source, subject));
    for (const Refusal* refusal : subjects.RefusalsOf(subject)) {
      placed.insert(refusal);
    }
    if (const auto found = absorbed.find(subject.id); found != absorbed.end()) {
      site.findings = {found->second.finding};
      site.hosts = found->second.hosts;
      continue;
    }
    site.findings = FusionOf(subjects, subject, guests[subject.id]);
    const bool is_loose =
        std::ranges::all_of(subject.placements, [](const Placement* placement) {
          return placement->levels.empty() && placement->tasklet() != nullptr;
        });
    if (is_loose) {
      site.findings.push_back({Aspect::kNote, true, Say("it is in no loop")});
      continue;
    }
    for (Finding& finding : ScheduleOf(subjects, subject)) {
      site.findings.push_back(std::move(finding));
    }
  }
  for (const Refusal& refusal : subjects.trace.refusals) {
    if (placed.contains(&refusal)) continue;
    explanation.remarks.push_back(absl::StrCat(
        refusal.location, ": not fully optimized: ", refusal.reason));
  }
}

}  // namespace polyloom::explain
