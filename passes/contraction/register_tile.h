#ifndef POLYLOOM_PASSES_CONTRACTION_REGISTER_TILE_H_
#define POLYLOOM_PASSES_CONTRACTION_REGISTER_TILE_H_

#include "absl/status/statusor.h"
#include "passes/analysis/nest.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules a reduction with a tile of results in registers, vectorized along
// the kept dimension `column`. The result is never stored, other than by
// `finish`. Nests that pack operands come first, and have no schedule yet.
absl::StatusOr<Body> TileInRegisters(Sdfg& sdfg, Reduction reduction,
                                     const Dimension& column,
                                     const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_REGISTER_TILE_H_
