#ifndef POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_H_
#define POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_H_

#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Where it pays, rewrites a 3x3 convolution as a transform of its input tiles,
// one matrix product for each point of a tile, and a transform back that ends
// in the convolution's epilogue. FoldConstants removes the nests that transform
// the weights.
//
// The transforms spread the rounding error of each input over its whole tile.
// So results that fail the test of winograd_bounds.h, or are not finite, are
// computed again, directly.
void ApplyWinograd(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_WINOGRAD_H_
