#ifndef POLYLOOM_PASSES_ANALYSIS_KERNEL_FORM_H_
#define POLYLOOM_PASSES_ANALYSIS_KERNEL_FORM_H_

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/choices.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The structure has the operations, the types, and which iterators each
// subscript uses, as in "float32 a0[0,1] add= a1[0,2] a2[2,1] mul". The sizes
// are the typical extents of the loops. The fewer nests, the more kernels are
// alike: leave out those that do not bear on the decision.
KernelForm FormOf(const Sdfg& sdfg, absl::Span<const Nest> nests);

// The same for a library node, by its operator and the shapes of its operands.
KernelForm FormOfCall(const Sdfg& sdfg, const Node& node);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_KERNEL_FORM_H_
