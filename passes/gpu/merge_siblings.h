#ifndef POLYLOOM_PASSES_GPU_MERGE_SIBLINGS_H_
#define POLYLOOM_PASSES_GPU_MERGE_SIBLINGS_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Moves a product up to an earlier one of the same operand, past the products
// between them. A residual block's shortcut then leaves the addition to the
// last layer's epilogue, and may share the first layer's launch.
void GatherSiblings(Sdfg& sdfg);

// Gives independent kernels one launch, whose blocks they share out. That is
// for kernels that take the same resources, such as an attention's three
// projections, and for tiny ones.
void MergeSiblings(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_MERGE_SIBLINGS_H_
