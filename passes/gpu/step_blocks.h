#ifndef POLYLOOM_PASSES_GPU_STEP_BLOCKS_H_
#define POLYLOOM_PASSES_GPU_STEP_BLOCKS_H_

// A factorization or a triangular solve takes steps, and each updates all
// results that lie ahead of it. Those beyond the present block of steps can
// wait for the block's end, where their updates are one product. Each
// result still gets its terms in order.

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "passes/loops/loop_choices.h"
#include "passes/loops/search_state.h"

namespace polyloom::gpu {

// The square on the diagonal is then the work of one block of threads.
inline constexpr int64_t kStepsOfABlock = 32;

struct StepBlocks {
  PlannedLoop loop;
  // Its members are split where they leave the block.
  SearchState inside;
};

// Nothing unless `steps`, a legal loop, runs through the terms of a reduction
// whose results lie ahead of them.
std::optional<StepBlocks> CutIntoBlocks(absl::Span<const Nest> nests,
                                        const SearchState& state,
                                        const Choice& steps);

// Whether `dimension` of such a member stays within the block.
bool StaysInBlock(const Choice& steps, const Member& member,
                  const Dimension& dimension);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_STEP_BLOCKS_H_
