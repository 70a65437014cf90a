#ifndef POLYLOOM_COMPILER_TUNE_RACE_H_
#define POLYLOOM_COMPILER_TUNE_RACE_H_

#include <array>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/profile/clock.h"
#include "compiler/tune/variant.h"

namespace polyloom {

// A challenger's time divided by the holder's: the median over pairs of calls,
// and the bounds that a sign test gives it, each with 99% confidence.
struct TimeRatio {
  double least = 1;
  double median = 1;
  double most = 1;

  // Two builds of the same code may differ by this much, by where their memory
  // happens to lie.
  static constexpr double kNoise = 0.03;

  bool IsFaster() const { return most < 1 - kNoise; }
  bool IsSlower() const { return least > 1; }
};

// The times of two variants that have run in turns. It refers to them.
class Race {
 public:
  static absl::StatusOr<Race> Run(const Variant& holder,
                                  const Variant& challenger,
                                  const Clock& clock);

  // Of the whole programs.
  TimeRatio Total() const;
  // Of the kernels that are `wanted`, and that only one of the two has. The
  // others would only add their noise.
  TimeRatio OfChanged(
      absl::FunctionRef<bool(const Variant::Kernel&)> wanted) const;

 private:
  struct Side {
    const Variant* variant = nullptr;
    std::vector<std::vector<double>> calls;  // Each kernel's seconds.
  };

  using Filter =
      absl::FunctionRef<bool(const Variant::Kernel&, const Variant& opponent)>;
  TimeRatio Of(Filter counts) const;

  std::array<Side, 2> sides_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_TUNE_RACE_H_
