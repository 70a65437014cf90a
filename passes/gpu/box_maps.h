#ifndef POLYLOOM_PASSES_GPU_BOX_MAPS_H_
#define POLYLOOM_PASSES_GPU_BOX_MAPS_H_

#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// On the host level, rewrites perfectly nested maps around one tasklet as a
// nest over a box from zero. Where their points are fewer, as in a triangle,
// the memlets get predicates. The strategies for kernels so serve the loops of
// a C program as they serve the layers of a model.
void BoxMaps(Sdfg& sdfg);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_BOX_MAPS_H_
