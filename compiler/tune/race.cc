#include "compiler/tune/race.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// To win all of the fewest pairs by luck has a chance of 1 in 512.
constexpr size_t kFewestPairs = 9;
constexpr size_t kMostPairs = 201;
constexpr double kSecondsPerRace = 0.25;
// The normal distribution's quantile for 99%.
constexpr double kStandardErrors = 2.33;

TimeRatio Summarize(std::vector<double> ratios) {
  std::ranges::sort(ratios);
  const auto count = static_cast<double>(ratios.size());
  const size_t upper = std::min(
      ratios.size() - 1,
      static_cast<size_t>(
          std::ceil((count + kStandardErrors * std::sqrt(count)) / 2)));
  return {ratios[ratios.size() - 1 - upper], ratios[ratios.size() / 2],
          ratios[upper]};
}

}  // namespace

absl::StatusOr<Race> Race::Run(const Variant& holder, const Variant& challenger,
                               const Clock& clock) {
  Race race;
  race.sides_ = {Side{&holder}, Side{&challenger}};
  const double end = clock() + kSecondsPerRace;
  for (size_t pair = 0;
       pair < kFewestPairs || (pair < kMostPairs && clock() < end); ++pair) {
    // Each goes first in turn, so that a drift of the machine favours neither.
    for (const size_t turn : {pair, pair + 1}) {
      Side& side = race.sides_[turn % 2];
      RETURN_IF_ERROR(side.variant->time().status());  // Fills the caches.
      ASSIGN_OR_RETURN(side.calls.emplace_back(), side.variant->time());
    }
  }
  return race;
}

TimeRatio Race::Total() const {
  return Of([](const Variant::Kernel&, const Variant&) { return true; });
}

TimeRatio Race::OfChanged(
    absl::FunctionRef<bool(const Variant::Kernel&)> wanted) const {
  return Of([&](const Variant::Kernel& kernel, const Variant& opponent) {
    return wanted(kernel) && std::ranges::count(opponent.kernels, kernel) == 0;
  });
}

TimeRatio Race::Of(Filter counts) const {
  const size_t pairs = sides_[0].calls.size();
  std::array<std::vector<double>, 2> seconds;
  for (size_t side = 0; side < 2; ++side) {
    const auto& [variant, calls] = sides_[side];
    seconds[side].resize(pairs);
    for (size_t kernel = 0; kernel < variant->kernels.size(); ++kernel) {
      if (!counts(variant->kernels[kernel], *sides_[1 - side].variant))
        continue;
      for (size_t i = 0; i < pairs; ++i) seconds[side][i] += calls[i][kernel];
    }
  }
  std::vector<double> ratios(pairs, 1);
  for (size_t i = 0; i < pairs; ++i) {
    if (seconds[0][i] > 0) ratios[i] = seconds[1][i] / seconds[0][i];
  }
  return Summarize(ratios);
}

}  // namespace polyloom
