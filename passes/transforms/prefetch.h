#ifndef POLYLOOM_PASSES_TRANSFORMS_PREFETCH_H_
#define POLYLOOM_PASSES_TRANSFORMS_PREFETCH_H_

#include <cstdint>

#include "sdfg/sdfg.h"

namespace polyloom {

// Of the vector loops in `kernel` that read `container` from end to end, makes
// the one with the longest formula prefetch what lies `distance` elements on.
// Memory is then busy during the arithmetic.
void PrefetchAhead(const Sdfg& sdfg, Body& kernel, ContainerId container,
                   int64_t distance);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_PREFETCH_H_
