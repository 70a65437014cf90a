#ifndef POLYLOOM_PASSES_FLOAT_MODE_H_
#define POLYLOOM_PASSES_FLOAT_MODE_H_

#include <cstdint>

namespace polyloom {

// What a transformation may do to floating-point results.
enum class FloatMode : uint8_t {
  // Reorder reductions, move constant factors into weights, and approximate
  // exp. NaN, infinity, signed zero and casts keep their meaning.
  kRelaxed,
  // Nothing: the source's order and rounding stay.
  kStrict,
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FLOAT_MODE_H_
