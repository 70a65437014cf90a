#ifndef POLYLOOM_PASSES_GPU_PLACE_BARRIERS_H_
#define POLYLOOM_PASSES_GPU_PLACE_BARRIERS_H_

#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Puts a barrier wherever the threads of a block could otherwise race: between
// two steps of a kernel in which two different threads may touch one element,
// one of them by writing, in the same iteration of a loop or in a later one.
// They may unless isl proves otherwise. It waits as late as it can. A wait for
// a slot of a ring, between the steps, counts as a barrier.
void PlaceBarriers(Sdfg& sdfg);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PLACE_BARRIERS_H_
