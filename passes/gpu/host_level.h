#ifndef POLYLOOM_PASSES_GPU_HOST_LEVEL_H_
#define POLYLOOM_PASSES_GPU_HOST_LEVEL_H_

// The host level is the top level, and the bodies of those loops and branches
// there that launch kernels.

#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Whether `node` is a loop or a branch that the host has to run: it holds a
// kernel or a library call, or a map that may be worth a launch.
bool RunsOnHost(const Node& node);

// Calls `rewrite` on each body of the host level, outer ones first. Then gives
// the new iterators valid names, and drops the containers left unused. What
// it tells `remarks` of threads gets the number of launches.
void RewriteHostBodies(Sdfg& sdfg, absl::FunctionRef<void(Body&)> rewrite,
                       const Remarks& remarks = {});

// Gives each iterator an identifier that hides no other.
void NameIterators(Sdfg& sdfg);

// Whether the extents of `box` may size a temporary: they use no iterator.
bool CanSizeTemporary(const Sdfg& sdfg, const Dimensions& box);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_HOST_LEVEL_H_
