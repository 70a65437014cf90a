#ifndef POLYLOOM_SDFG_OPS_ATTENTION_H_
#define POLYLOOM_SDFG_OPS_ATTENTION_H_

#include <cstdint>
#include <limits>
#include <optional>

#include "absl/status/statusor.h"
#include "sdfg/attributes.h"

namespace polyloom::ops {

// The score of a key that gets no weight.
inline constexpr double kHidden = -std::numeric_limits<double>::infinity();

// The attributes of attention(query, key, value, mask?, visible?). A score is
// scaled, replaced by `fill` where not `visible`, and then added to `mask`.
struct AttentionOptions {
  // Spellings of attention differ in rows whose greatest score is not finite.
  enum class Softmax : uint8_t {
    kSafe,       // "safe": no weights if it is -inf, and otherwise NaN.
    kPlain,      // "plain": NaN.
    kNanToZero,  // "nan_to_zero": no weights.
  };

  std::optional<double> scale;  // By default 1 / sqrt(features).
  bool is_causal = false;
  // Whether -inf is added to the scores of later keys, as by a mask, and does
  // not replace them. A score of NaN or +inf then gives NaN.
  bool causal_adds = false;
  double fill = kHidden;
  Softmax softmax = Softmax::kSafe;
};

absl::StatusOr<AttentionOptions> ReadAttentionOptions(
    const Attributes& attributes);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_ATTENTION_H_
