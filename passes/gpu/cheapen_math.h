#ifndef POLYLOOM_PASSES_GPU_CHEAPEN_MATH_H_
#define POLYLOOM_PASSES_GPU_CHEAPEN_MATH_H_

// Formulas around a GPU's instruction for powers of two. Beside tensor cores,
// the functions of CUDA's library would take longer than the products.

#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Replaces 1 + erf(x) in float32, as a GELU has it. The error stays below 4e-7,
// and NaN and the infinities give what they did.
void CheapenMath(Sdfg& sdfg);

// Replaces exp(x) in float32, for results that will be rounded to halves. The
// relative error grows with |x|, up to 1e-5, and subnormal results are zeros.
void RoughenExponentials(Body& body);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_CHEAPEN_MATH_H_
