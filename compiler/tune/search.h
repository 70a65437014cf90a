#ifndef POLYLOOM_COMPILER_TUNE_SEARCH_H_
#define POLYLOOM_COMPILER_TUNE_SEARCH_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/profile/clock.h"
#include "compiler/tune/variant.h"
#include "passes/choices.h"

namespace polyloom {

// One decision, made otherwise.
struct Change {
  Decision decision;
  std::string from;
  std::string to;
};

struct Tally {
  int64_t decisions = 0;
  int64_t tried = 0;  // Candidates, in this run.
  int64_t wins = 0;
  int64_t untried = 0;  // Candidates that no run has measured yet.
  double speedup = 1;   // Of the whole program, by this run's wins.
};

struct SearchOptions {
  std::string recipes_path;
  std::string cpu;
  // Nothing starts that is not expected to end within this.
  double seconds = 0;
  Clock clock = SteadySeconds;
  // Told of a win once it is stored, with its kernels' speed-up.
  std::function<void(const Change&, double speedup)> won = [](const Change&,
                                                              double) {};
  // Told of a candidate that does not build or gives wrong results.
  std::function<void(const Change&, const absl::Status&)> rejected =
      [](const Change&, const absl::Status&) {};
  std::function<void(const Tally&)> progress = [](const Tally&) {};
};

// Improves on the stored recipes, one candidate of a decision at a time, and
// stores what it learns as it goes.
//
// Building takes longer than measuring, so each build tries a candidate for
// every decision whose kernels no other change touches. Those that are faster
// are built again without the rest. They win if in a fresh race each is faster
// again, all changed kernels together are, and the program is no slower.
absl::StatusOr<Tally> Search(const BuildVariant& build,
                             const SearchOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_TUNE_SEARCH_H_
