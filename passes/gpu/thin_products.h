#ifndef POLYLOOM_PASSES_GPU_THIN_PRODUCTS_H_
#define POLYLOOM_PASSES_GPU_THIN_PRODUCTS_H_

// A thin product has fewer than 8 rows, and weights that are constant or
// narrow, as a decoder's layers have. It takes as long as reading those does.

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Gives thin products copies of their constant weights in which the terms of a
// column are neighbours, where they are not. The copies are to be folded.
void TurnThinWeights(Sdfg& sdfg, const Options& options);

// Makes a kernel of each thin product whose weights lie like that. A block
// takes a few columns, and its threads share the terms. A thread loads 16 bytes
// of weights at a time, widens them in registers, and uses them for all rows.
// So nothing is staged in shared memory, where no thread would use it again.
void TileThinProducts(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_THIN_PRODUCTS_H_
