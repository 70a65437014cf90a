#ifndef POLYLOOM_PASSES_POLYHEDRAL_FOOTPRINT_H_
#define POLYLOOM_PASSES_POLYHEDRAL_FOOTPRINT_H_

#include "passes/analysis/nest.h"

namespace polyloom {

// The dimensions of `nest` along which the footprint of `memlet` stays put: all
// points that differ only there touch the same element, or all touch none. A
// tile that spans them can share one copy. None if isl cannot tell.
Dimensions ReusedAlong(const Nest& nest, const Memlet& memlet);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_FOOTPRINT_H_
