#include "sdfg/ops/interpolation.h"

#include <string>

#include "absl/strings/escaping.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {

absl::StatusOr<Interpolation> ReadInterpolation(const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto mode, attributes.Get<std::string>("mode"));
  if (mode == "nearest") return Interpolation::kNearest;
  if (mode == "linear") return Interpolation::kLinear;
  if (mode == "cubic") return Interpolation::kCubic;
  return Invalid("\"", absl::CEscape(mode), "\" is no mode");
}

Tensor FilterWeight(Interpolation mode, const Tensor& offset, double slope) {
  const Tensor one = ScalarLike(offset, 1);
  if (mode == Interpolation::kNearest) return one;
  const Tensor d = Minimum(Elementwise(ScalarOp::kAbs, {offset}),
                           ScalarLike(offset, static_cast<int>(mode)));
  if (mode == Interpolation::kLinear) return one - d;
  // Keys' cubic convolution.
  return Where(d < one, (d * (slope + 2) - (slope + 3)) * d * d + 1.0,
               (((d - 5.0) * d + 8.0) * d - 4.0) * slope);
}

}  // namespace polyloom::ops
