#ifndef POLYLOOM_PASSES_CONTRACTION_PACK_AHEAD_H_
#define POLYLOOM_PASSES_CONTRACTION_PACK_AHEAD_H_

#include <vector>

#include "absl/status/statusor.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/tiling.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Gives the operands that all tasks share a panel for each tile of columns,
// which the loop over terms reads from end to end. Returns the nodes that make
// these copies, and adds their containers to `packed`.
absl::StatusOr<Body> PackAhead(Sdfg& sdfg, Contraction& contraction,
                               const Tiling& tiling, Schedule threads,
                               std::vector<ContainerId>& packed);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_PACK_AHEAD_H_
