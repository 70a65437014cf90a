#ifndef POLYLOOM_PASSES_POLYHEDRAL_SPECIALIZE_H_
#define POLYLOOM_PASSES_POLYHEDRAL_SPECIALIZE_H_

#include "passes/analysis/nest.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {

// `nest` without the masks and clamps that have no effect at any of `points`.
// So a plan that sets full tiles apart gets plain code for them.
Nest Specialize(IslContext& isl, Nest nest, const isl::set& points);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_SPECIALIZE_H_
