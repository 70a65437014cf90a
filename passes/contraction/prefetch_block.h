#ifndef POLYLOOM_PASSES_CONTRACTION_PREFETCH_BLOCK_H_
#define POLYLOOM_PASSES_CONTRACTION_PREFETCH_BLOCK_H_

#include <cstddef>
#include <vector>

#include "passes/contraction/axis.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A call uses its weights once, so they come from memory. This is the leaf, if
// one pays, by which each step of the terms asks for its share of the next
// block of `operand`. Memory is then busy evenly, and not just in the first
// pass over a block. `nest` is the position of the steps' nest.
std::vector<LoopPlan> PrefetchNextBlock(const Sdfg& sdfg, size_t nest,
                                        const Memlet& operand, const Axis& rows,
                                        const Axis& columns,
                                        const std::vector<Axis>& terms,
                                        bool is_packed, int64_t terms_in_word);

// The same for a single pass over panels, a little way ahead. Each line takes
// so many instructions that the core would not look far enough. One hint serves
// `vectors` neighbours of each of the `reads`.
LoopPlan PrefetchAlongPanels(const Sdfg& sdfg, size_t nest,
                             const std::vector<Memlet>& reads,
                             const Axis& columns, int64_t vectors);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_PREFETCH_BLOCK_H_
