#ifndef POLYLOOM_PASSES_LOOPS_SEARCH_PLAN_H_
#define POLYLOOM_PASSES_LOOPS_SEARCH_PLAN_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/options.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Each allows those before it too.
enum class Tiles : uint8_t { kNone, kOfBands, kOfProducts };

// Finds a fast order for nests of unknown structure, from the outside in. At
// each level it distributes them into strongly connected components, and gives
// each the cheapest of: blocked matrix products, a loop on threads, tiles of
// isl's band, and any legal next loop.
absl::StatusOr<LoopPlan> SearchPlan(Sdfg& sdfg, absl::Span<const Nest> nests,
                                    const ScheduleOptions& options,
                                    Tiles tiles);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_SEARCH_PLAN_H_
