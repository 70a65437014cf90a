#ifndef POLYLOOM_PASSES_TRANSFORMS_MATH_FORMULAS_H_
#define POLYLOOM_PASSES_TRANSFORMS_MATH_FORMULAS_H_

#include "absl/types/span.h"
#include "sdfg/scalar.h"

namespace polyloom {

// Computes a function of float32 operands by arithmetic and selects.
using MathFormula = Scalar (*)(absl::Span<const Scalar> operands);

// Null if there is none.
MathFormula FormulaFor(ScalarOp op);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_MATH_FORMULAS_H_
