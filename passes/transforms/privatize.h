#ifndef POLYLOOM_PASSES_TRANSFORMS_PRIVATIZE_H_
#define POLYLOOM_PASSES_TRANSFORMS_PRIVATIZE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Removes the dependences that come only from reusing a scalar or a work array.
//
// Each set of writes and reads that pass values among themselves gets a new
// temporary, with a dimension for each common loop that no value crosses. Those
// that the schedule does not need go again when ApplyPlan() makes it local. A
// scalar that only names a cheap expression is replaced by that. Where
// `is_live_after`, new nests store the last values in the old container.
//
// Returns the new temporaries.
std::vector<ContainerId> Privatize(
    Sdfg& sdfg, std::vector<Nest>& nests,
    absl::FunctionRef<bool(ContainerId)> is_live_after);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_PRIVATIZE_H_
