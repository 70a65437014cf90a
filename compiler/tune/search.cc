#include "compiler/tune/search.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "compiler/tune/race.h"
#include "compiler/tune/recipes.h"
#include "passes/append.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Kernels with less of the time are not worth a build.
constexpr double kLeastShare = 0.001;

using Changes = absl::Span<const Change>;
using Kernel = Variant::Kernel;

struct Answer {
  Decision decision;
  std::string candidate;

  // As a recipe has it.
  std::string Choice() const {
    return candidate == decision.candidates[0] ? "" : candidate;
  }
};

// A variant, and the decisions that have made it.
struct Build {
  Variant variant;
  std::map<RecipeKey, Answer> answers;
};

bool IsAbout(const Decision& decision, const Kernel& kernel) {
  const std::vector<SourceLocation>& places = decision.kernel.locations;
  return std::ranges::find_first_of(kernel.sources, places) !=
         kernel.sources.end();
}

// The positions of a decision's kernels, or all if none shows its locations.
std::vector<size_t> KernelsOf(const Decision& decision,
                              const Variant& variant) {
  std::vector<size_t> all(variant.kernels.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<size_t> own = all;
  std::erase_if(
      own, [&](size_t i) { return !IsAbout(decision, variant.kernels[i]); });
  return own.empty() ? all : own;
}

class Searcher {
 public:
  Searcher(const BuildVariant& build, const SearchOptions& options)
      : build_(build),
        options_(options),
        deadline_(options.clock() + options.seconds) {}

  absl::StatusOr<Tally> Run() && {
    absl::StatusOr<Recipes> stored = ReadRecipes(options_.recipes_path);
    if (!absl::IsNotFound(stored.status())) {
      ASSIGN_OR_RETURN(recipes_, std::move(stored));
    }
    ASSIGN_OR_RETURN(Build first, BuildWith({}));
    RETURN_IF_ERROR(Hold(std::move(first)));
    options_.progress(tally_);
    // A round may take a second build, to confirm what the first has shown.
    while (HasTimeFor(2)) {
      const std::vector<Change> round = NextRound();
      if (round.empty()) break;
      RETURN_IF_ERROR(Examine(round));
      RETURN_IF_ERROR(Store({}));
    }
    for (const auto& [key, answer] : holder_.answers) {
      for (const std::string& name : OpenCandidates(key)) {
        tally_.untried += WasEverTried(key, name) ? 0 : 1;
      }
    }
    tally_.decisions = std::ssize(holder_.answers);
    return tally_;
  }

 private:
  RecipeKey Key(const Decision& decision) const {
    return KeyOf(options_.cpu, decision);
  }

  bool HasTimeFor(int trials) const {
    return options_.clock() + trials * trial_seconds_ < deadline_;
  }

  absl::StatusOr<Build> BuildWith(Changes changes) const {
    Build build;
    const auto chooser = [&](const Decision& decision) {
      const RecipeKey key = Key(decision);
      std::string name = ChoiceFor(recipes_, key);
      for (const Change& change : changes) {
        if (Key(change.decision) == key) name = change.to;
      }
      if (std::ranges::count(decision.candidates, name) == 0) {
        name = decision.candidates[0];
      }
      Answer& answer =
          build.answers.try_emplace(key, Answer{decision, name}).first->second;
      for (const SourceLocation& location : decision.kernel.locations) {
        PositionAfterAdding(answer.decision.kernel.locations, location);
      }
      return name;
    };
    ASSIGN_OR_RETURN(build.variant, build_(chooser));
    return build;
  }

  // Makes `build` the one to beat.
  absl::Status Hold(Build build) {
    holder_ = std::move(build);
    RETURN_IF_ERROR(holder_.variant.time().status());  // Warms up.
    ASSIGN_OR_RETURN(seconds_, holder_.variant.time());
    return absl::OkStatus();
  }

  double ShareOf(const Decision& decision) const {
    double own = 0;
    for (const size_t i : KernelsOf(decision, holder_.variant)) {
      own += seconds_[i];
    }
    return own > 0 ? own / std::reduce(seconds_.begin(), seconds_.end()) : 0;
  }

  // Those that this run has yet to try.
  std::vector<std::string> OpenCandidates(const RecipeKey& key) const {
    const auto& [decision, current] = holder_.answers.at(key);
    if (ShareOf(decision) < kLeastShare) return {};
    std::vector<std::string> names = decision.candidates;
    std::erase_if(names, [&](const std::string& name) {
      return name == current || tried_.contains({key, name});
    });
    return names;
  }

  bool WasEverTried(const RecipeKey& key, const std::string& name) const {
    const auto recipe = recipes_.find(key);
    return recipe != recipes_.end() && recipe->second.tried.contains(name);
  }

  // Changes with kernels of their own. First come those that no earlier run has
  // tried, then those that the passes rank highest, then the slowest kernels.
  std::vector<Change> NextRound() const {
    std::multimap<std::tuple<bool, ptrdiff_t, double>, Change> open;
    for (const auto& [key, answer] : holder_.answers) {
      const std::vector<std::string>& all = answer.decision.candidates;
      const double share = ShareOf(answer.decision);
      for (const std::string& name : OpenCandidates(key)) {
        const ptrdiff_t rank = std::ranges::find(all, name) - all.begin();
        open.insert({{WasEverTried(key, name), rank, -share},
                     {answer.decision, answer.candidate, name}});
      }
    }
    std::vector<Change> round;
    std::set<size_t> taken;
    for (const auto& [order, change] : open) {
      const auto kernels = KernelsOf(change.decision, holder_.variant);
      if (std::ranges::find_first_of(kernels, taken) != kernels.end()) continue;
      taken.insert(kernels.begin(), kernels.end());
      round.push_back(change);
    }
    return round;
  }

  // Settles each of `changes`, as far as there is time.
  absl::Status Examine(Changes changes) {
    if (changes.empty() || !HasTimeFor(1)) return absl::OkStatus();
    const double start = options_.clock();
    absl::StatusOr<Build> trial = BuildWith(changes);
    if (!trial.ok()) {
      if (changes.size() == 1) options_.rejected(changes[0], trial.status());
      return ExamineApart(changes);
    }
    if (trial->variant.kernels == holder_.variant.kernels) {
      for (const Change& change : changes) Settle(change);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Race heat, RaceWith(*trial));
    trial_seconds_ = options_.clock() - start;
    if (const auto rest = Faster(changes, heat); rest.size() < changes.size()) {
      trial = absl::CancelledError();  // Frees its weights.
      return Examine(rest);
    }
    return Confirm(changes, *std::move(trial));
  }

  // Changes that were picked for their luck in one race have none in the next.
  absl::Status Confirm(Changes changes, Build trial) {
    ASSIGN_OR_RETURN(const Race race, RaceWith(trial));
    if (const auto rest = Faster(changes, race); rest.size() < changes.size()) {
      trial = {};
      return Examine(rest);
    }
    if (!race.OfChanged([](const Kernel&) { return true; }).IsFaster() ||
        race.Total().IsSlower()) {
      trial = {};
      return ExamineApart(changes);
    }
    std::vector<double> speedups;
    for (const Change& change : changes) {
      speedups.push_back(1 / RatioOf(change, changes, race).median);
      ++tally_.wins;
      Settle(change);
    }
    tally_.speedup /= race.Total().median;
    RETURN_IF_ERROR(Hold(std::move(trial)));
    RETURN_IF_ERROR(Store(changes));
    for (size_t i = 0; i < changes.size(); ++i) {
      options_.won(changes[i], speedups[i]);
    }
    return absl::OkStatus();
  }

  // They fail together. It may be the fault of any one.
  absl::Status ExamineApart(Changes changes) {
    if (changes.size() == 1) {
      Settle(changes[0]);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Examine(changes.first(changes.size() / 2)));
    return Examine(changes.subspan(changes.size() / 2));
  }

  absl::StatusOr<Race> RaceWith(const Build& trial) const {
    return Race::Run(holder_.variant, trial.variant, options_.clock);
  }

  // A change on its own answers for all that has changed.
  static TimeRatio RatioOf(const Change& change, Changes all,
                           const Race& race) {
    return race.OfChanged([&](const Kernel& kernel) {
      return all.size() == 1 || IsAbout(change.decision, kernel);
    });
  }

  // Those that have made their kernels faster. The others are settled.
  std::vector<Change> Faster(Changes changes, const Race& race) {
    std::vector<Change> faster;
    for (const Change& change : changes) {
      if (RatioOf(change, changes, race).IsFaster()) {
        faster.push_back(change);
      } else {
        Settle(change);
      }
    }
    return faster;
  }

  void Settle(const Change& change) {
    tried_.emplace(Key(change.decision), change.from);
    tried_.emplace(Key(change.decision), change.to);
    ++tally_.tried;
    options_.progress(tally_);
  }

  // Every decision gets a recipe, so that a later compilation gives the program
  // that was measured, and not one in which a win has spread to its neighbours.
  // Only `wins` replace a choice, which may be that of another process.
  absl::Status Store(Changes wins) {
    const auto note = [&](Recipes& recipes) {
      for (const auto& [key, answer] : holder_.answers) {
        Recipe& recipe =
            recipes.try_emplace(key, Recipe{answer.Choice()}).first->second;
        for (const Change& win : wins) {
          if (Key(win.decision) == key) recipe.choice = answer.Choice();
        }
        for (const std::string& name : answer.decision.candidates) {
          if (tried_.contains({key, name})) recipe.tried.insert(name);
        }
      }
    };
    note(recipes_);
    return UpdateRecipes(options_.recipes_path, note);
  }

  const BuildVariant& build_;
  const SearchOptions& options_;
  const double deadline_;
  // What the last build and its race have taken.
  double trial_seconds_ = 0;

  // The stored ones at the start, and since then only what this run adds.
  Recipes recipes_;
  std::set<std::pair<RecipeKey, std::string>> tried_;
  Build holder_;
  std::vector<double> seconds_;  // Of the holder's kernels.
  Tally tally_;
};

}  // namespace

absl::StatusOr<Tally> Search(const BuildVariant& build,
                             const SearchOptions& options) {
  return Searcher(build, options).Run();
}

}  // namespace polyloom
