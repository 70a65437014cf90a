#ifndef POLYLOOM_PASSES_GPU_PRODUCT_KERNEL_H_
#define POLYLOOM_PASSES_GPU_PRODUCT_KERNEL_H_

#include "passes/gpu/block_product.h"
#include "passes/gpu/product_tile.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// A kernel with a block for each tile of the results, which stay in registers
// from `start` to `finish`. Both are over the kept dimensions, and `finish`
// reads a result from where the product would have stored it. The terms keep
// their order.
//
// The factors pass through two buffers in shared memory. While the threads
// multiply from one, their loads for the other are in flight, so a step needs
// only one barrier.
Node ProductKernel(Sdfg& sdfg, const BlockProduct& product,
                   const ProductTile& tile, const Scalar& start,
                   const Nest& finish);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PRODUCT_KERNEL_H_
