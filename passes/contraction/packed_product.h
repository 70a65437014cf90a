#ifndef POLYLOOM_PASSES_CONTRACTION_PACKED_PRODUCT_H_
#define POLYLOOM_PASSES_CONTRACTION_PACKED_PRODUCT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "passes/analysis/nest.h"
#include "passes/contraction/matrix_product.h"
#include "passes/contraction/tile_sizes.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The code for the points of `nest` that satisfy `block`, which may be of any
// convex shape and spans at most `sizes.block_columns` columns. The factors are
// packed, `depth_step` terms at a time, and multiplied in register tiles. Terms
// that only a part of a tile has, as at the edge of a triangle, are added one
// by one, so that nothing is ever multiplied by a padding zero.
absl::StatusOr<Kernel> PackedProduct(Sdfg& sdfg, const Nest& nest,
                                     const MatrixProduct& product,
                                     const Predicate& block,
                                     const TileSizes& sizes,
                                     int64_t depth_step);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_PACKED_PRODUCT_H_
