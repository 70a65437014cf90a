#ifndef POLYLOOM_PASSES_GPU_TILE_PRODUCTS_H_
#define POLYLOOM_PASSES_GPU_TILE_PRODUCTS_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Gives tiled kernels to the matrix products and convolutions on the host
// level. At the top level, a pointwise nest that is the only reader of the
// results becomes the kernel's epilogue, and a constant operand that is
// contiguous along neither of its sides is packed by a new nest, which
// FoldConstants removes.
//
// Where tiles are too few, blocks divide the terms as well, and leave the sum
// of their parts and the epilogue to FuseKernels.
void TileProducts(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_TILE_PRODUCTS_H_
