#ifndef POLYLOOM_PASSES_LOOPS_SEARCH_FORM_H_
#define POLYLOOM_PASSES_LOOPS_SEARCH_FORM_H_

#include <cstddef>

#include "passes/choices.h"
#include "passes/loops/search_state.h"

namespace polyloom {

// What a decision at this place in a search is about: the largest nest, and
// which of its loops are still free.
KernelForm FormOf(const SearchContext& context, const SearchState& state);

// Which of its nest's loops `dimension` is, from 0 for the source's outermost.
size_t DepthOf(const Nest& nest, const Dimension& dimension);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_SEARCH_FORM_H_
