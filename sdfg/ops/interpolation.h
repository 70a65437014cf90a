#ifndef POLYLOOM_SDFG_OPS_INTERPOLATION_H_
#define POLYLOOM_SDFG_OPS_INTERPOLATION_H_

// What resizing and sampling share.

#include <cstdint>

#include "absl/status/statusor.h"
#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::ops {

// The value is how far the filter reaches to each side.
enum class Interpolation : uint8_t { kNearest = 0, kLinear = 1, kCubic = 2 };

// The attribute "mode": "nearest", "linear" or "cubic".
absl::StatusOr<Interpolation> ReadInterpolation(const Attributes& attributes);

// The weight of an element at a signed `offset` from the point that is sampled.
// `slope` is that of the cubic filter at a distance of 1.
Tensor FilterWeight(Interpolation mode, const Tensor& offset,
                    double slope = -0.75);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_INTERPOLATION_H_
