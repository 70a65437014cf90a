#include "compiler/device/hearing.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/device/stage.h"
#include "compiler/profile/count_work.h"
#include "passes/append.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr size_t kFewCandidates = 4;
// For each multiprocessor. Less takes no longer than the launch.
constexpr double kHeavyFlops = 1 << 16;
constexpr double kHeavyBytes = 1 << 15;

std::string Describe(const Decision& decision, std::string_view name = "") {
  const std::vector<SourceLocation>& places = decision.kernel.locations;
  const std::string place = places.empty() ? "" : places[0].ToString();
  return absl::StrCat(place, place.empty() ? "" : ": ", decision.kind,
                      name.empty() ? "" : " ", name);
}

bool IsHeavy(const Decision& decision, const Sdfg& sdfg, const Device& device) {
  CountedWork total;
  for (const size_t i : NodesAt(sdfg, decision.kernel.locations)) {
    const CountedWork work = CountWork(sdfg, sdfg.body[i], {});
    total.flops += work.flops;
    total.bytes += work.bytes;
  }
  return total.flops >= kHeavyFlops * device.multiprocessors ||
         total.bytes >= kHeavyBytes * device.multiprocessors;
}

std::vector<std::string> Challengers(const Decision& decision, size_t most) {
  std::vector<std::string> names = decision.candidates;
  std::erase(names, decision.plain);
  names.resize(std::min(names.size(), most));
  return names;
}

void WarnOfNoJudge(const Decision& decision, const absl::Status& reason,
                   const CompileOptions& options) {
  options.warn(absl::StrCat(Describe(decision),
                            " keeps its default, since it cannot be checked "
                            "on the GPU: ",
                            reason.message()));
}

}  // namespace

struct Hearing::Contest {
  Decision decision;
  std::vector<std::string> challengers;
  size_t entered = 0;  // So many of them have had their round.
  std::string leader;  // Empty until one has been judged.
  Judgement lead;
  std::set<std::string> tried;
  std::map<std::string, std::string> dropped;
};

// A kernel that is chosen, but has not been checked.
struct Hearing::Doubt {
  Scheduled::Answer answer;
  std::string fingerprint;
};

std::string WarnOfFailure(const Decision& decision, const std::string& name,
                          const absl::Status& failure,
                          const CompileOptions& options) {
  const std::string_view message = failure.message();
  // A compiler's log may be long, and not be UTF-8.
  std::string reason(message.substr(0, message.find('\n')));
  std::erase_if(reason, [](char c) { return !absl::ascii_isprint(c); });
  options.warn(absl::StrCat(Describe(decision, name),
                            " is dropped after a check on the GPU: ", reason));
  return reason;
}

void StoreOrWarn(Ledger& ledger, const CompileOptions& options) {
  const absl::Status status = ledger.Store();
  if (status.ok()) return;
  options.warn(absl::StrCat("what the GPU has shown is used, but not stored: ",
                            status.message()));
}

Hearing::Hearing(Sdfg sdfg, const CompileOptions& options,
                 const cuda::Options& printing, Ledger& ledger)
    : options_(options),
      printing_{.strict = printing.strict,
                .architecture = printing.architecture,
                .starts_early = printing.starts_early},
      ledger_(ledger),
      scheduler_(std::move(sdfg), options) {}

std::string Hearing::Choice(const Decision& decision) const {
  const auto found = overrides_.find(ledger_.Key(decision));
  return found != overrides_.end() ? found->second : ledger_.Choice(decision);
}

// A later version of a pass may not offer the stored winner any more.
bool Hearing::IsOpen(const Decision& decision, const Sdfg& plain,
                     const Device& device) const {
  const Recipe* recipe = ledger_.Find(decision);
  if (recipe == nullptr) return IsHeavy(decision, plain, device);
  return !recipe->choice.empty() &&
         std::ranges::count(decision.candidates, recipe->choice) == 0 &&
         !recipe->tried.contains(Challengers(decision, 1)[0]);
}

Hearing::Contest Hearing::ContestOf(const Decision& decision,
                                    Scope scope) const {
  Contest contest = {decision,
                     Challengers(decision, scope == Scope::kEverything
                                               ? decision.candidates.size()
                                               : kFewCandidates)};
  // The stored winner sets the mark, and what is new comes before the rest.
  if (const Recipe* recipe = ledger_.Find(decision)) {
    std::ranges::stable_sort(contest.challengers, {}, [&](const auto& name) {
      return std::pair(name != recipe->choice, recipe->tried.contains(name));
    });
  }
  return contest;
}

absl::StatusOr<Tally> Hearing::Measure(const Device& device, Scope scope,
                                       const SearchOptions& search) {
  const double deadline = search.clock() + search.seconds;
  court_.emplace(device.number);
  const absl::Cleanup forget = [&] { overrides_.clear(); };
  // A winner may change a later decision's form, which is then a new one.
  do {
    ASSIGN_OR_RETURN(std::vector<Heat> heats, OpenHeats(device, scope));
    if (heats.empty()) break;
    // An earlier decision, such as for a vendor's library, may remove later
    // ones. So it has to beat the best that those can do.
    for (auto left = static_cast<double>(heats.size());
         Heat& heat : std::views::reverse(heats)) {
      const double now = search.clock();
      RETURN_IF_ERROR(
          HoldRounds(heat, now + (deadline - now) / left--, search));
      for (const Contest& contest : heat) Record(contest, scope, search);
      StoreOrWarn(ledger_, options_);
    }
  } while (scope == Scope::kNewAndHeavy);
  return tally_;
}

absl::StatusOr<std::vector<Hearing::Heat>> Hearing::OpenHeats(
    const Device& device, Scope scope) {
  const bool is_thorough = scope == Scope::kEverything;
  ASSIGN_OR_RETURN(const auto plain,
                   scheduler_.With([&](const Decision& decision) {
                     return is_thorough || ledger_.Find(decision) == nullptr
                                ? decision.plain
                                : ledger_.Choice(decision);
                   }));
  std::vector<std::string> kinds;
  std::vector<Heat> heats;
  for (const auto& [decision, candidate] : plain->answers) {
    if (overrides_.contains(ledger_.Key(decision)) ||
        !(is_thorough || IsOpen(decision, plain->sdfg, device))) {
      continue;
    }
    overrides_[ledger_.Key(decision)] = decision.plain;
    const size_t heat = PositionAfterAdding(kinds, decision.kind);
    heats.resize(kinds.size());
    heats[heat].push_back(ContestOf(decision, scope));
    ++tally_.decisions;
  }
  return heats;
}

void Hearing::Record(const Contest& contest, Scope scope,
                     const SearchOptions& search) {
  const auto& [decision, challengers, entered, leader, lead, tried, dropped] =
      contest;
  overrides_.erase(ledger_.Key(decision));
  const Recipe* stored = ledger_.Find(decision);
  tally_.untried += std::ranges::count_if(challengers, [&](const auto& name) {
    return !contest.tried.contains(name) &&
           (stored == nullptr || !stored->tried.contains(name));
  });
  // A compilation stores even the lack of a result, so that the next one gives
  // the same program.
  if (leader.empty() && scope == Scope::kEverything) return;
  Recipe& recipe = ledger_.Edit(decision);
  const std::string before = std::exchange(recipe.choice, leader);
  recipe.tried.insert(tried.begin(), tried.end());
  for (const std::string& name : tried) recipe.dropped.erase(name);
  recipe.dropped.insert(dropped.begin(), dropped.end());
  if (lead.seconds_saved <= 0 || leader == before) return;
  ++tally_.wins;
  search.won({decision, decision.plain, leader}, 1 / lead.ratio.median);
}

// Decisions at one place take turns, since their kernels are cut out together.
std::vector<Hearing::Contest*> Hearing::EntrantsOf(Heat& contests) {
  std::ranges::stable_sort(contests, {}, &Contest::entered);
  std::vector<Contest*> entrants;
  std::vector<SourceLocation> taken;
  for (Contest& contest : contests) {
    const std::vector<SourceLocation>& places =
        contest.decision.kernel.locations;
    if (contest.entered >= contest.challengers.size() ||
        std::ranges::find_first_of(places, taken) != places.end()) {
      continue;
    }
    taken.insert(taken.end(), places.begin(), places.end());
    entrants.push_back(&contest);
  }
  return entrants;
}

// Optimizing takes long, so each round does it once for all contests.
absl::Status Hearing::HoldRounds(Heat& contests, double deadline,
                                 const SearchOptions& search) {
  ASSIGN_OR_RETURN(const auto holder,
                   scheduler_.With(std::bind_front(&Hearing::Choice, this)));
  for (size_t round = 0; search.clock() < deadline; ++round) {
    const std::vector<Contest*> entrants = EntrantsOf(contests);
    std::map<RecipeKey, std::string> names;
    for (Contest* contest : entrants) {
      names[ledger_.Key(contest->decision)] =
          contest->challengers[contest->entered++];
    }
    if (entrants.empty()) break;
    options_.progress(absl::StrCat(kDeviceStage, "building candidates for the ",
                                   contests[0].decision.kind, ", round ",
                                   round + 1));
    const auto challenger = scheduler_.With([&](const Decision& decision) {
      const auto found = names.find(ledger_.Key(decision));
      return found != names.end() ? found->second : Choice(decision);
    });
    std::vector<absl::StatusOr<Trial>> trials;
    for (const Contest* contest : entrants) {
      trials.push_back(challenger.ok()
                           ? TrialOf(contest->decision, *holder, **challenger)
                           : challenger.status());
      if (trials.back().ok()) trials.back()->is_timed = true;
    }
    court_->Prepare(trials);
    for (size_t i = 0; i < trials.size() && search.clock() < deadline; ++i) {
      const std::string& name = names.at(ledger_.Key(entrants[i]->decision));
      options_.progress(absl::StrCat(kDeviceStage, "measuring ", i + 1, " of ",
                                     trials.size(), ": ",
                                     Describe(entrants[i]->decision, name)));
      RETURN_IF_ERROR(Note(*entrants[i], name, court_->Hold(trials[i])));
      search.progress(tally_);
    }
  }
  return absl::OkStatus();
}

absl::Status Hearing::Note(Contest& contest, const std::string& name,
                           const absl::StatusOr<Judgement>& judgement) {
  const Decision& decision = contest.decision;
  if (absl::IsUnavailable(judgement.status())) return judgement.status();
  if (!judgement.ok()) {
    WarnOfNoJudge(decision, judgement.status(), options_);
    contest.challengers.clear();
    return absl::OkStatus();
  }
  ++tally_.tried;
  contest.tried.insert({name, decision.plain});
  if (contest.leader.empty()) contest.leader = decision.plain;
  if (!judgement->failure.ok()) {
    contest.dropped[name] =
        WarnOfFailure(decision, name, judgement->failure, options_);
  } else if (judgement->ratio.IsFaster() &&
             judgement->seconds_saved > contest.lead.seconds_saved) {
    contest.leader = name;
    contest.lead = *judgement;
  }
  return absl::OkStatus();
}

absl::StatusOr<Trial> Hearing::TrialOf(const Decision& decision,
                                       const Scheduled& holder,
                                       const Scheduled& challenger) const {
  Trial trial = {
      .printing = printing_,
      .allows_tf32 = options_.tf32_products || options_.tf32_convolutions};
  ASSIGN_OR_RETURN(trial.excerpts,
                   MatchingExcerpts(holder.sdfg, challenger.sdfg,
                                    decision.kernel.locations));
  return trial;
}

std::vector<Hearing::Doubt> Hearing::Doubts(const Scheduled& scheduled) const {
  std::vector<Doubt> doubts;
  for (const Scheduled::Answer& answer : scheduled.answers) {
    const auto& [decision, candidate] = answer;
    if (candidate != Choice(decision) || candidate == decision.plain) {
      continue;
    }
    const std::string fingerprint =
        Fingerprint(scheduled.sdfg, decision.kernel.locations, printing_)
            .value_or("");
    const auto is_same = [&](const Doubt& doubt) {
      return doubt.fingerprint == fingerprint &&
             ledger_.Key(doubt.answer.decision) == ledger_.Key(decision);
    };
    if ((fingerprint.empty() ||
         !ledger_.Find(decision)->checked.contains(fingerprint)) &&
        std::ranges::none_of(doubts, is_same)) {
      doubts.push_back({answer, fingerprint});
    }
  }
  return doubts;
}

absl::Status Hearing::Resolve(const std::vector<Doubt>& doubts,
                              const Scheduled& scheduled) {
  options_.progress(absl::StrCat(kDeviceStage, "building the plain kernels"));
  ASSIGN_OR_RETURN(const auto plain, scheduler_.With(&Decision::plain));
  std::vector<absl::StatusOr<Trial>> trials;
  for (const Doubt& doubt : doubts) {
    trials.push_back(doubt.fingerprint.empty()
                         ? Invalid("its kernels cannot stand alone")
                         : TrialOf(doubt.answer.decision, *plain, scheduled));
  }
  court_->Prepare(trials);
  for (size_t i = 0; i < doubts.size(); ++i) {
    const auto& [decision, name] = doubts[i].answer;
    if (ledger_.Choice(decision) != name) continue;
    options_.progress(absl::StrCat(kDeviceStage, "checking ", i + 1, " of ",
                                   doubts.size(), ": ",
                                   Describe(decision, name)));
    const absl::StatusOr<Judgement> judgement = court_->Hold(trials[i]);
    if (absl::IsUnavailable(judgement.status())) return judgement.status();
    Recipe& recipe = ledger_.Edit(decision);
    if (!judgement.ok()) {
      WarnOfNoJudge(decision, judgement.status(), options_);
      recipe.choice.clear();
    } else if (!judgement->failure.ok()) {
      recipe.dropped[name] =
          WarnOfFailure(decision, name, judgement->failure, options_);
      recipe.choice = decision.plain;
    } else {
      recipe.checked.insert(doubts[i].fingerprint);
    }
  }
  return absl::OkStatus();
}

// A choice that is taken back may change the kernels around it.
absl::Status Hearing::Confirm(const std::optional<Device>& device) {
  if (device && !court_) court_.emplace(device->number);
  const absl::Cleanup store = [&] { StoreOrWarn(ledger_, options_); };
  while (true) {
    ASSIGN_OR_RETURN(const auto scheduled,
                     scheduler_.With(std::bind_front(&Hearing::Choice, this)));
    const std::vector<Doubt> doubts = Doubts(*scheduled);
    if (doubts.empty()) return absl::OkStatus();
    if (device) {
      RETURN_IF_ERROR(Resolve(doubts, *scheduled));
      continue;
    }
    for (const auto& [answer, fingerprint] : doubts) {
      const auto& [decision, name] = answer;
      const bool is_new = overrides_.emplace(ledger_.Key(decision), "").second;
      if (!is_new || name == decision.candidates[0]) continue;
      options_.warn(absl::StrCat(
          Describe(decision, name),
          " is not used, since its recipe was checked for another kernel"));
    }
  }
}

absl::StatusOr<Sdfg> Hearing::Finish() && {
  court_.reset();
  return std::move(scheduler_).Finish(std::bind_front(&Hearing::Choice, this));
}

}  // namespace polyloom
