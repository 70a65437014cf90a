#ifndef POLYLOOM_COMPILER_DEVICE_AGREEMENT_H_
#define POLYLOOM_COMPILER_DEVICE_AGREEMENT_H_

// Whether two schedules of a few kernels give the same results. No float64
// version of those kernels exists, so the rule is not that of Check().

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The relative difference that the narrowest floats in `sdfg` can explain.
double ToleranceOf(const Sdfg& sdfg, bool allows_tf32);

// Whether a mistake would show against these.
bool AreTelling(absl::Span<const Array> expected);

// Each result must be within `tolerance` by its norm, and each element within
// twice that of the largest one. Integers, NaNs and infinities must be equal.
absl::Status CheckAgreement(absl::Span<const Array> results,
                            absl::Span<const Array> expected, double tolerance);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_AGREEMENT_H_
