#ifndef POLYLOOM_PASSES_GPU_PRODUCT_TASKS_H_
#define POLYLOOM_PASSES_GPU_PRODUCT_TASKS_H_

#include "absl/status/statusor.h"
#include "passes/gpu/block_product.h"
#include "passes/gpu/product_tile.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// A kernel with a task for each tile of the results, which are its scratch from
// `start` to `finish`. Both are over the kept dimensions, and `finish` reads a
// result from where the product would have stored it.
absl::StatusOr<Node> ProductInTiles(Sdfg& sdfg, const BlockProduct& product,
                                    const ProductTile& tile,
                                    const Scalar& start, const Nest& finish);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PRODUCT_TASKS_H_
