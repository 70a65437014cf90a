#ifndef POLYLOOM_PASSES_GPU_TEAM_KERNEL_H_
#define POLYLOOM_PASSES_GPU_TEAM_KERNEL_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "passes/gpu/group.h"
#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// The threads that share the work of one row.
struct Team {
  // If so, the lanes of a warp are in neighbouring rows, and a team has one
  // thread of each warp. If not, a team is one warp or all warps of a block.
  bool is_across_rows = false;
  int64_t size = kWarpSize;
  int64_t warps = 1;  // Of a block.
};

// Nothing where one thread a row does as well.
std::optional<Team> ChooseTeam(const Sdfg& sdfg, const Group& group,
                               const Options& options);

// A kernel in which the members of a team take the elements of a row in turns.
// A row that fits stays in their registers from one nest to the next, so that
// softmax and layer norm read it once. Members reduce their own elements, and
// merge the results by warp shuffles and through shared memory.
//
// It fails if isl refuses its plan.
absl::StatusOr<Node> TeamKernel(Sdfg& sdfg, const Group& group,
                                const Team& team, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_TEAM_KERNEL_H_
