#ifndef POLYLOOM_PASSES_LOOPS_LIMIT_SCRATCH_H_
#define POLYLOOM_PASSES_LOOPS_LIMIT_SCRATCH_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/loops/optimize_loops.h"
#include "passes/transforms/privatize.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Returns what `rewrite` makes of `nests`, with scratch memory that grows no
// faster than the containers `data`, whatever the sizes turn out to be.
//
// Where the result would keep an expansion that may outgrow them, the loop that
// is to blame runs in strips instead. Each strip is rewritten as a run of its
// own, and is as long as the memory allows at run time.
absl::StatusOr<Body> RewriteInLimitedScratch(
    Sdfg& sdfg, std::vector<Nest> nests, absl::Span<const Expansion> expansions,
    absl::Span<const ContainerId> data, const SourceLocation& location,
    RunRewriter rewrite);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_LIMIT_SCRATCH_H_
