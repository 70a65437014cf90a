#ifndef POLYLOOM_PASSES_TRANSFORMS_PRIVATIZE_H_
#define POLYLOOM_PASSES_TRANSFORMS_PRIVATIZE_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A new temporary that stands for some uses of a scalar or a work array.
struct Expansion {
  ContainerId container;
  // Its first axes, which the old container does not have.
  size_t new_axes;
  // No value in it passes between iterations of this many outermost loops.
  size_t private_loops;
  ContainerId original;
};

// Removes the dependences that come only from reusing a scalar or a work array.
//
// Each set of writes and reads that pass values among themselves gets a new
// temporary, with a dimension for each common loop that no value crosses. Those
// that the schedule does not need go again when ApplyPlan() makes it local. A
// scalar that only names a cheap expression is replaced by that. Where
// `is_live_after`, new nests store the last values in the old container.
//
// Only typical sizes limit the new temporaries here.
std::vector<Expansion> Privatize(
    Sdfg& sdfg, std::vector<Nest>& nests,
    absl::FunctionRef<bool(ContainerId)> is_live_after, const Remarks& remarks);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_PRIVATIZE_H_
