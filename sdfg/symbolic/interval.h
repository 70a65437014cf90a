#ifndef POLYLOOM_SDFG_SYMBOLIC_INTERVAL_H_
#define POLYLOOM_SDFG_SYMBOLIC_INTERVAL_H_

#include <compare>
#include <cstdint>
#include <limits>
#include <string>

namespace polyloom {

// The integers from `min` to `max`, both included. The extreme values of
// int64_t stand for infinity, and a bound that overflows widens to it.
struct Interval {
  static constexpr int64_t kNoMin = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoMax = std::numeric_limits<int64_t>::max();

  int64_t min = kNoMin;
  int64_t max = kNoMax;

  bool empty() const { return min > max; }
  bool bounded() const { return min != kNoMin && max != kNoMax; }
  bool Contains(int64_t value) const { return min <= value && value <= max; }
  bool Contains(Interval other) const {
    return min <= other.min && other.max <= max;
  }

  // As in "[2, 64]" or "[0, inf]".
  std::string ToString() const;

  auto operator<=>(const Interval&) const = default;
};

// Each result holds every value that the operation gives on members of its
// operands. A divisor of zero gives no value.
Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval FloorDiv(Interval a, Interval b);
Interval Mod(Interval a, Interval b);
Interval Min(Interval a, Interval b);
Interval Max(Interval a, Interval b);

// Division that rounds down, and its remainder, which has the divisor's sign.
template <typename Integer>
constexpr Integer FloorQuotient(Integer a, Integer b) {
  return a / b - ((a % b != 0 && (a < 0) != (b < 0)) ? 1 : 0);
}
template <typename Integer>
constexpr Integer FloorRemainder(Integer a, Integer b) {
  const Integer rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
constexpr int64_t CeilQuotient(int64_t a, int64_t b) {
  return -FloorQuotient(-a, b);
}
constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return CeilQuotient(value, multiple) * multiple;
}

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SYMBOLIC_INTERVAL_H_
