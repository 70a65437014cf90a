#ifndef POLYLOOM_PASSES_LOOPS_WHOLE_PRODUCTS_H_
#define POLYLOOM_PASSES_LOOPS_WHOLE_PRODUCTS_H_

#include <optional>

#include "passes/contraction/contraction.h"
#include "passes/loops/optimize_loops.h"
#include "passes/options.h"

namespace polyloom {

// A product in loops that is a layer in all but name: over a box, each sum
// starts, takes its terms and is used once.
struct WholeProduct {
  Contraction contraction;
  Ends ends;
  // The other nests of the run.
  LoopRun before;
  LoopRun after;
};

// The first one that can run apart from all other nests.
std::optional<WholeProduct> FindWholeProduct(const Sdfg& sdfg,
                                             const LoopRun& run,
                                             const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_WHOLE_PRODUCTS_H_
