#ifndef POLYLOOM_PASSES_LOOPS_OPTIMIZE_LOOPS_H_
#define POLYLOOM_PASSES_LOOPS_OPTIMIZE_LOOPS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "passes/analysis/nest.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Reorders, tiles, parallelizes and vectorizes each run of top-level loops,
// branches and tasklets. Unlike maps, these promise no independence: all that
// is done to them rests on isl's dependences. A run that isl cannot handle
// within its quota stays as it is, and a remark says why.
void OptimizeLoops(Sdfg& sdfg, const ScheduleOptions& options);

// One such run as nests, with reductions recognized and scalars privatized.
struct LoopRun {
  std::vector<Nest> nests;
  std::vector<ContainerId> scratch;  // What ApplyPlan() may shrink again.
  SourceLocation location;
  // For StoreOnlyChanges(). A GPU copies back only what has changed.
  std::vector<ContainerId> guarded;
};
using RunRewriter = absl::FunctionRef<absl::StatusOr<Body>(const LoopRun&)>;

// The part of OptimizeLoops() that suits any target: replaces each run by what
// `rewrite` makes of it.
void RewriteLoopRuns(Sdfg& sdfg, const ScheduleOptions& options,
                     RunRewriter rewrite);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_OPTIMIZE_LOOPS_H_
