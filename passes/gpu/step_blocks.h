#ifndef POLYLOOM_PASSES_GPU_STEP_BLOCKS_H_
#define POLYLOOM_PASSES_GPU_STEP_BLOCKS_H_

// A factorization or a triangular solve takes steps, and each updates all
// results that lie ahead of it. Those beyond the present block of steps can
// wait for the block's end, where their updates are one product. Each
// result still gets its terms in order.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "passes/loops/loop_choices.h"
#include "passes/loops/search_state.h"

namespace polyloom::gpu {

// The square on the diagonal is then the work of one block of threads.
inline constexpr int64_t kStepsOfABlock = 32;

struct StepBlocks {
  // A dimension that starts beside the step, as a triangle's does.
  struct Tie {
    Dimension dimension;
    Predicate in_block;
  };

  // Whether `dimension` of a member of `inside` stays within the block.
  bool Confine(const Member& member, const Dimension& dimension) const;

  Choice steps;
  PlannedLoop loop;
  std::map<size_t, std::vector<Tie>> ties;  // By nest.
  // Its members are split where they leave the block.
  SearchState inside;
};

// Nothing unless `steps`, a legal loop, runs through the terms of a reduction
// whose results are tied to it, or through results whose terms are.
std::optional<StepBlocks> CutIntoBlocks(absl::Span<const Nest> nests,
                                        const SearchState& state,
                                        const Choice& steps);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_STEP_BLOCKS_H_
