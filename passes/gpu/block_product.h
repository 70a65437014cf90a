#ifndef POLYLOOM_PASSES_GPU_BLOCK_PRODUCT_H_
#define POLYLOOM_PASSES_GPU_BLOCK_PRODUCT_H_

#include <optional>

#include "passes/analysis/nest.h"
#include "passes/contraction/contraction.h"
#include "passes/float_mode.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// The operands of a product that has just one on each side.
struct Factors {
  Scalar of_row;
  Scalar of_column;
};
std::optional<Factors> Factorize(const Scalar& term, const Dimensions& rows,
                                 const Dimensions& columns,
                                 const Dimensions& depths);

// A reduction seen as a batch of matrix products. Each role may take several
// dimensions, outermost first, which is how a convolution becomes one with no
// copy of its patches.
struct BlockProduct {
  // Its guard is the predicate of its output alone. Its reads are safe at every
  // point of the box.
  Nest nest;
  Dimensions batches;
  Dimensions rows;
  Dimensions columns;
  Dimensions depths;
  Factors factors;
};

// Nothing unless the nest reuses both factors enough to pay for staging them.
std::optional<BlockProduct> MatchBlockProduct(const Sdfg& sdfg, Nest nest,
                                              FloatMode float_mode);

// Whether `update` adds up plain products of the two.
bool IsPlainSum(const Tasklet& update, const Factors& factors);
// The type in which a matrix instruction could take both factors. Nothing
// unless it is a plain sum, with the same terms for all results.
std::optional<DType> OperandType(const BlockProduct& product);

// Makes the columns the side along which `store`, a write over the kept
// dimensions, is contiguous. At first they follow the nest's own output.
void FollowStore(const Sdfg& sdfg, const Memlet& store, BlockProduct& product);

// The read of `factor` that moves the most data.
Memlet MainRead(const BlockProduct& product, const Scalar& factor);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_BLOCK_PRODUCT_H_
