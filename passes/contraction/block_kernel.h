#ifndef POLYLOOM_PASSES_CONTRACTION_BLOCK_KERNEL_H_
#define POLYLOOM_PASSES_CONTRACTION_BLOCK_KERNEL_H_

#include <optional>

#include "absl/status/statusor.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/tiling.h"
#include "passes/options.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The product over just `loops`, which are a row, a column and a term in any
// order. Its column is the one along which its results lie closest.
std::optional<Contraction> MatchMatrixProduct(const Sdfg& sdfg,
                                              const Nest& nest,
                                              Dimensions loops);

// The leaf of a larger plan that runs the points of `product` that satisfy
// `block`, by the schedule of contractions. They may be of any convex shape
// that spans at most `sizes.columns` columns.
absl::StatusOr<Kernel> BlockKernel(Sdfg& sdfg, const Contraction& product,
                                   Predicate block, const TaskSizes& sizes,
                                   const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_BLOCK_KERNEL_H_
