#ifndef POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_BOUNDS_H_
#define POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_BOUNDS_H_

// The test that tells where Winograd's results are as good as direct ones.
//
// The transforms mix each input of a tile with each tap. So for one filter,
// their rounding error is in proportion to E, where over all channels
//
//   E^2 = sum of (largest tap * largest input of the tile)^2.
//
// The window of each result holds one of the tile's inner blocks of 2x2 inputs.
// So the magnitudes of its own terms add up to at least L, where
//
//   L^2 = sum of (smallest tap * smallest sum of such a block)^2.
//
// A tile passes if E is within a fixed multiple of L. Each of the two sums is a
// product like the one for a point of the tile, and is computed beside those.

#include <array>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "passes/algorithms/window_product.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// E^2 and L^2, in that order.
inline constexpr int64_t kWinogradBounds = 2;

// The weights' factors of the sums, as [bound, group, filter, channel]. Nothing
// for weights that are better applied directly: those that are not finite,
// those with which most tiles would fail, and those like small integers, whose
// direct results are exact.
std::optional<Array> BoundsOfWeights(const Sdfg& sdfg,
                                     const WindowProduct& product);

// The factors for one channel of a tile of `size` x `size` results, from its
// `input` at a row and a column. `has_results` tells whether a row (axis 0) or
// a column (axis 1) of those results lies in the image.
std::array<Scalar, kWinogradBounds> BoundsOfInputs(
    int64_t size, absl::FunctionRef<Scalar(int64_t, int64_t)> input,
    absl::FunctionRef<Predicate(int axis, int64_t place)> has_results);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_BOUNDS_H_
