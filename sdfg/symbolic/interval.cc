#include "sdfg/symbolic/interval.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/strings/str_cat.h"

namespace polyloom {
namespace {

using Wide = __int128;

// Far beyond any finite product's reach of coming back into range.
constexpr Wide kInfinity = Wide{1} << 126;

Wide Low(Interval a) { return a.min == Interval::kNoMin ? -kInfinity : a.min; }
Wide High(Interval a) { return a.max == Interval::kNoMax ? kInfinity : a.max; }
bool IsInfinite(Wide value) {
  return value == kInfinity || value == -kInfinity;
}
Wide InfinityOfProduct(Wide a, Wide b) {
  return (a < 0) == (b < 0) ? kInfinity : -kInfinity;
}

Wide Plus(Wide a, Wide b) { return IsInfinite(a) ? a : a + b; }

Wide Times(Wide a, Wide b) {
  if (a == 0 || b == 0) return 0;
  return IsInfinite(a) || IsInfinite(b) ? InfinityOfProduct(a, b) : a * b;
}

Wide Over(Wide a, Wide b) {
  return IsInfinite(a) ? InfinityOfProduct(a, b) : FloorQuotient(a, b);
}

Interval Hull(std::initializer_list<Wide> values) {
  const auto saturate = [](Wide value) {
    return static_cast<int64_t>(
        std::clamp<Wide>(value, Interval::kNoMin, Interval::kNoMax));
  };
  return {saturate(std::min(values)), saturate(std::max(values))};
}

}  // namespace

std::string Interval::ToString() const {
  return absl::StrCat("[", min == kNoMin ? "-inf" : absl::StrCat(min), ", ",
                      max == kNoMax ? "inf" : absl::StrCat(max), "]");
}

Interval operator+(Interval a, Interval b) {
  return Hull({Plus(Low(a), Low(b)), Plus(High(a), High(b))});
}

Interval operator*(Interval a, Interval b) {
  return Hull({Times(Low(a), Low(b)), Times(Low(a), High(b)),
               Times(High(a), Low(b)), Times(High(a), High(b))});
}

Interval FloorDiv(Interval a, Interval b) {
  if (b.min < 0 && b.max > 0) {
    return Hull({Low(a), -Low(a), High(a), -High(a)});
  }
  const Wide low = b.min == 0 ? 1 : Low(b);
  const Wide high = b.max == 0 ? -1 : High(b);
  return Hull({Over(Low(a), low), Over(Low(a), high), Over(High(a), low),
               Over(High(a), high)});
}

Interval Mod(Interval a, Interval b) {
  Wide high = std::max<Wide>(0, High(b) - 1);
  if (a.min >= 0) high = std::min(high, High(a));
  return Hull({std::min<Wide>(0, Low(b) + 1), high});
}

Interval Min(Interval a, Interval b) {
  return {std::min(a.min, b.min), std::min(a.max, b.max)};
}

Interval Max(Interval a, Interval b) {
  return {std::max(a.min, b.min), std::max(a.max, b.max)};
}

}  // namespace polyloom
