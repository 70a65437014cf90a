#ifndef POLYLOOM_PASSES_GPU_THREAD_KERNEL_H_
#define POLYLOOM_PASSES_GPU_THREAD_KERNEL_H_

#include "absl/status/statusor.h"
#include "passes/gpu/group.h"
#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// A kernel in which one thread does all the work of a row: for pointwise nests,
// and for reductions with many results or few terms, whose order it keeps.
// Where rows are plenty, a thread takes several, as the lanes of wide loads and
// stores if it can. It fails if isl refuses its plan.
absl::StatusOr<Node> ThreadKernel(Sdfg& sdfg, const Group& group,
                                  const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_THREAD_KERNEL_H_
