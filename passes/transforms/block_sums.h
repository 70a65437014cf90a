#ifndef POLYLOOM_PASSES_TRANSFORMS_BLOCK_SUMS_H_
#define POLYLOOM_PASSES_TRANSFORMS_BLOCK_SUMS_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Keeps the rounding error of a floating-point sum from growing with its
// length. Wherever maps add more than about a thousand terms to one element,
// what has been summed moves to a total after each block of terms, and the sum
// starts again from zero. Where the length varies, a branch keeps the plain
// loops for short sums.
//
// It runs on maps that have their schedule, so it serves every schedule and
// target, and leaves the loop over a block's terms as it was.
void BlockLongSums(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_BLOCK_SUMS_H_
