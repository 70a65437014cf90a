#ifndef POLYLOOM_PASSES_LOOPS_TILE_BAND_H_
#define POLYLOOM_PASSES_LOOPS_TILE_BAND_H_

#include <optional>

#include "passes/loops/search_state.h"

namespace polyloom {

// Plans a strongly connected component in tiles of the band that isl's
// scheduler finds, which for a stencil tiles time as well as space. Tiles run
// on threads by wavefronts. The points within a tile are planned afresh, so
// that skewing the tiles leaves the innermost loop as easy to vectorize as it
// was.
std::optional<RatedPlan> PlanTiledBand(const SearchContext& context,
                                       const SearchState& state);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_TILE_BAND_H_
