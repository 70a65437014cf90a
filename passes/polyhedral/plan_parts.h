#ifndef POLYLOOM_PASSES_POLYHEDRAL_PLAN_PARTS_H_
#define POLYLOOM_PASSES_POLYHEDRAL_PLAN_PARTS_H_

// The parts that all loop plans are made of.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"
#include "passes/polyhedral/loop_plan.h"

namespace polyloom {

// One loop for each dimension, named `stem` and a number.
std::vector<PlannedLoop> LoopsOver(absl::Span<const Dimension> dimensions,
                                   std::string_view stem, Schedule schedule);

// Runs `nest` for `index` from 0 up to `extent`: in steps of `unroll` vectors,
// then single vectors, then a masked one.
LoopPlan VectorLoops(size_t nest, const SymInt& index, const SymInt& extent,
                     int64_t lanes, int64_t unroll);

// The loop over anti-diagonals of two loops that have a value for each nest.
PlannedLoop Wavefront(const PlannedLoop& a, const PlannedLoop& b);
Remark WavefrontRemark();

// kParallel, unless the work is too little for threads at all sizes. Each
// launch then takes as many threads as its own sizes keep busy, which may be
// one.
Schedule ParallelIfWorthwhile(absl::Span<const Nest> nests);
Schedule ParallelIfWorthwhile(const SymInt& scalar_operations);

// What the source calls the loop that ExtractNests() has made `dimension` of.
std::string SourceName(const Dimension& dimension);

// Whether the order of the nest's updates to one element may change.
bool MayReorder(const Nest& nest, FloatMode float_mode);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_PLAN_PARTS_H_
