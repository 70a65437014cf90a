#ifndef POLYLOOM_PASSES_CONTRACTION_MULTIPLY_CODES_H_
#define POLYLOOM_PASSES_CONTRACTION_MULTIPLY_CODES_H_

#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Turns each sum of products of two quantized factors, (code - zero) * scale
// with codes of 8 bits, into a sum of products of codes in the types of the
// target's instruction. Zeros and scales are applied to the sums afterwards.
// Where they change every few terms, each group of terms becomes one term.
void MultiplyCodes(Sdfg& sdfg, const ScheduleOptions& options);

// The same for a target that multiplies matrices of int8, and only where zeros
// and scales leave the whole sum. Its term is then int32(a) * int32(b).
void MultiplySignedCodes(Sdfg& sdfg, FloatMode float_mode,
                         const Remarks& remarks);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_MULTIPLY_CODES_H_
