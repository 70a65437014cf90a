#ifndef POLYLOOM_PASSES_GPU_INTERIOR_H_
#define POLYLOOM_PASSES_GPU_INTERIOR_H_

#include "sdfg/node.h"

namespace polyloom::gpu {

// A mask, or the end of an axis, cuts through few of a loop's tiles. So the
// thread maps between a block's products get a second version without those
// conditions, and the block takes it where they hold at all points.
Body BranchOnInterior(Body steps);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_INTERIOR_H_
