#ifndef POLYLOOM_PASSES_LOOPS_LOOP_REMARKS_H_
#define POLYLOOM_PASSES_LOOPS_LOOP_REMARKS_H_

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/options.h"
#include "passes/transforms/extract_nests.h"
#include "passes/transforms/privatize.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The nests that a search was given, and how they differ from the source.
struct SearchedNests {
  absl::Span<const Nest> nests;
  absl::Span<const SourceLoop> loops;
  absl::Span<const Expansion> expansions;
};

// Gives the reasons against all that is missing from `said`, the remarks about
// the schedule that the search has found. A dependence is named by two of the
// source's accesses.
void RemarkOnObstacles(const Sdfg& sdfg, const SearchedNests& searched,
                       absl::Span<const Remark> said,
                       const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_LOOP_REMARKS_H_
