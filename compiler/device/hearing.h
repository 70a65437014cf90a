#ifndef POLYLOOM_COMPILER_DEVICE_HEARING_H_
#define POLYLOOM_COMPILER_DEVICE_HEARING_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/cuda/gpu.h"
#include "compiler/device/ledger.h"
#include "compiler/device/scheduler.h"
#include "compiler/device/trial.h"
#include "compiler/tune/search.h"

namespace polyloom {

// Settles the decisions of one graph. An error with the code kUnavailable says
// that the device cannot be used now; what has been found until then holds.
class Hearing {
 public:
  enum class Scope : uint8_t {
    kNewAndHeavy,  // And of their candidates the first few.
    kEverything,
  };

  // `options` and `ledger` must outlive it.
  Hearing(Sdfg sdfg, const CompileOptions& options,
          const cuda::Options& printing, Ledger& ledger);

  // Races candidates against the plain kernels, and stores the winners. Of
  // `search`, it uses the seconds, the clock, `won` and `progress`.
  absl::StatusOr<Tally> Measure(const Device& device, Scope scope,
                                const SearchOptions& search);

  // Sees to it that each stored choice gives only kernels that have passed a
  // check. One that has not is checked now, or without a `device` not chosen.
  absl::Status Confirm(const std::optional<Device>& device);

  absl::StatusOr<Sdfg> Finish() &&;

 private:
  struct Contest;
  struct Doubt;
  using Heat = std::vector<Contest>;  // Of one kind.

  std::string Choice(const Decision& decision) const;
  bool IsOpen(const Decision& decision, const Sdfg& plain,
              const Device& device) const;
  Contest ContestOf(const Decision& decision, Scope scope) const;
  // In the order of the passes. Their decisions are plain until Record().
  absl::StatusOr<std::vector<Heat>> OpenHeats(const Device& device,
                                              Scope scope);
  void Record(const Contest& contest, Scope scope, const SearchOptions& search);
  static std::vector<Contest*> EntrantsOf(Heat& contests);
  absl::Status HoldRounds(Heat& contests, double deadline,
                          const SearchOptions& search);
  absl::Status Note(Contest& contest, const std::string& name,
                    const absl::StatusOr<Judgement>& judgement);
  std::vector<Doubt> Doubts(const Scheduled& scheduled) const;
  absl::Status Resolve(const std::vector<Doubt>& doubts,
                       const Scheduled& scheduled);
  absl::StatusOr<Trial> TrialOf(const Decision& decision,
                                const Scheduled& holder,
                                const Scheduled& challenger) const;

  const CompileOptions& options_;
  const cuda::Options printing_;
  Ledger& ledger_;
  Scheduler scheduler_;
  std::optional<Court> court_;
  // In the place of the ledger's choices.
  std::map<RecipeKey, std::string> overrides_;
  Tally tally_;
};

// Returns the reason, as a recipe keeps it.
std::string WarnOfFailure(const Decision& decision, const std::string& name,
                          const absl::Status& failure,
                          const CompileOptions& options);

// Warns if the file cannot be written.
void StoreOrWarn(Ledger& ledger, const CompileOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_HEARING_H_
