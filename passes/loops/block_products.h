#ifndef POLYLOOM_PASSES_LOOPS_BLOCK_PRODUCTS_H_
#define POLYLOOM_PASSES_LOOPS_BLOCK_PRODUCTS_H_

#include <optional>

#include "passes/loops/search_state.h"

namespace polyloom {

// Plans a strongly connected component whose work is matrix products.
//
// The result is cut into blocks, and each point runs with the block that it
// writes. The terms that read only other blocks form a packed product. For a
// factorization or a triangular solve that is nearly all of them, and the few
// that depend on their own block are planned as any other loops.
std::optional<RatedPlan> PlanBlockProducts(const SearchContext& context,
                                           const SearchState& state);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_BLOCK_PRODUCTS_H_
