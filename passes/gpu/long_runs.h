#ifndef POLYLOOM_PASSES_GPU_LONG_RUNS_H_
#define POLYLOOM_PASSES_GPU_LONG_RUNS_H_

// A tensor core leaves each thread runs of just two neighbouring results, and
// a store takes time for each line of memory that it touches. So the lanes of a
// row trade runs before they finish and store their results.

#include <cstdint>

#include "passes/analysis/nest.h"
#include "passes/gpu/fragments.h"
#include "passes/gpu/held_scratch.h"

namespace polyloom::gpu {

// How many runs make one wide store of the pointwise `nest`, or 1.
int64_t RunsToJoin(const Fragments& fragments, HeldScratch& scratch,
                   const Nest& nest, const Share& share);

// The steps of `nest`, with so many runs joined.
Body StoreInLongRuns(Fragments& fragments, HeldScratch& scratch,
                     const Nest& nest, const Share& share, int64_t runs);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_LONG_RUNS_H_
