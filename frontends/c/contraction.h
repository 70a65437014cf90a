#ifndef POLYLOOM_FRONTENDS_C_CONTRACTION_H_
#define POLYLOOM_FRONTENDS_C_CONTRACTION_H_

// Passes move products to where the C compiler could contract them with a sum,
// although it would not in the source. A cast to their own type prevents that.

#include "sdfg/sdfg.h"

namespace polyloom::c_frontend {

// `value`, behind such a cast if it is a product of floats.
Scalar Rounded(const Scalar& value);

// For a compiler that contracts across statements, which it does only where all
// uses of a product are sums: rounds each product that has another use.
void RoundProductsWithOtherUses(Sdfg& sdfg);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_CONTRACTION_H_
