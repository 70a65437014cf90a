#ifndef POLYLOOM_PASSES_GPU_PLACE_BARRIERS_H_
#define POLYLOOM_PASSES_GPU_PLACE_BARRIERS_H_

#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Puts a barrier wherever the threads of a block could otherwise race: between
// two steps of a kernel of which one writes a shared or global container that
// the other touches, in the same iteration of a loop or in the next. It takes
// any two accesses to one container to meet, and waits as late as it can.
void PlaceBarriers(Sdfg& sdfg);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PLACE_BARRIERS_H_
