#ifndef POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_MATRICES_H_
#define POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_MATRICES_H_

#include <cstdint>
#include <vector>

namespace polyloom {

inline constexpr int64_t kWinogradTaps = 3;

// Winograd's F(m, 3): the m results of a filter g of 3 taps on m + 2 inputs d
// are `output` * (`filter` * g . `input` * d), where "." is pointwise.
struct WinogradMatrices {
  using Matrix = std::vector<std::vector<double>>;

  Matrix input;   // m + 2 by m + 2
  Matrix filter;  // m + 2 by 3
  Matrix output;  // m by m + 2
};

// `results` is 2 or 4. Larger tiles lose too many digits in float32.
WinogradMatrices MakeWinogradMatrices(int64_t results);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_MATRICES_H_
