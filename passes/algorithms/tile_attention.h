#ifndef POLYLOOM_PASSES_ALGORITHMS_TILE_ATTENTION_H_
#define POLYLOOM_PASSES_ALGORITHMS_TILE_ATTENTION_H_

#include "absl/status/status.h"
#include "passes/options.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Whether `node` is a call of attention, or of its gradient, that suits
// TileAttention. If it is one that does not, a remark says why.
bool IsTileableAttention(const Sdfg& sdfg, const Node& node,
                         const Remarks& remarks = {});

// Expands each such call at the top level into kernels that never store all the
// scores. Where the number of queries varies, a branch picks the blocks for it.
absl::Status TileAttention(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_TILE_ATTENTION_H_
