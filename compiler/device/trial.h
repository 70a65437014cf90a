#ifndef POLYLOOM_COMPILER_DEVICE_TRIAL_H_
#define POLYLOOM_COMPILER_DEVICE_TRIAL_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/cuda/generate.h"
#include "compiler/device/excerpt.h"
#include "compiler/device/sandbox.h"
#include "compiler/tune/race.h"

namespace polyloom {

// A challenger against the kernels that it would replace, which are the holder.
struct Trial {
  enum : uint8_t { kHolder, kChallenger };

  std::array<Excerpt, 2> excerpts;
  cuda::Options printing;
  bool allows_tf32 = false;
  bool is_timed = false;
};

struct Judgement {
  // Unless it is OK, the challenger does not build, is wrong, faults or does
  // not end.
  absl::Status failure;
  TimeRatio ratio;
  double seconds_saved = 0;
};

// Of the kernels and library calls at `places`. Names and the values of weights
// make no difference.
absl::StatusOr<std::string> Fingerprint(const Sdfg& whole,
                                        absl::Span<const SourceLocation> places,
                                        const cuda::Options& printing);

// Holds trials on one device.
class Court {
 public:
  explicit Court(int device) : device_(device) {}

  // Builds the libraries of `trials` side by side, ahead of their turn.
  void Prepare(absl::Span<const absl::StatusOr<Trial>> trials);

  // An error says nothing about the challenger. Its code is kUnavailable if the
  // device cannot be used now, and another if this holder cannot be a judge.
  absl::StatusOr<Judgement> Hold(const absl::StatusOr<Trial>& trial);

 private:
  absl::StatusOr<Judgement> HoldInSandbox(const Trial& trial);
  // Loads one side, calls it once, and returns its results.
  absl::StatusOr<std::vector<Array>> Call(const Trial& trial, int side,
                                          bool with_tame_inputs,
                                          double most_seconds);
  absl::StatusOr<std::vector<Array>> Fetch(const Excerpt& excerpt, int side);
  absl::Status Time(double most_seconds, Judgement& judgement);

  int device_;
  std::optional<Sandbox> sandbox_;
  // By the digest of their source.
  std::map<std::string, absl::StatusOr<std::string>> binaries_;
  double last_run_seconds_ = 0;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_TRIAL_H_
