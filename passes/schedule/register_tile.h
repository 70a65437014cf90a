#ifndef POLYLOOM_PASSES_SCHEDULE_REGISTER_TILE_H_
#define POLYLOOM_PASSES_SCHEDULE_REGISTER_TILE_H_

#include "absl/status/statusor.h"
#include "passes/nest.h"
#include "passes/schedule/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A reduction from its first value to its use. `start` and `finish` run over
// the kept dimensions of `update`, and name its result by the same subscripts.
struct Reduction {
  Nest start;
  Nest update;
  Nest finish;
};

// Schedules a reduction with a tile of results in registers, vectorized along
// the kept dimension `column`. The result is never stored, other than by
// `finish`. Nests that pack operands come first, and have no schedule yet.
absl::StatusOr<Body> TileInRegisters(Sdfg& sdfg, Reduction reduction,
                                     const Dimension& column,
                                     const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_SCHEDULE_REGISTER_TILE_H_
