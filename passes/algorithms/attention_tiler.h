#ifndef POLYLOOM_PASSES_ALGORITHMS_ATTENTION_TILER_H_
#define POLYLOOM_PASSES_ALGORITHMS_ATTENTION_TILER_H_

// Attention without stored scores, for any target.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "passes/remarks.h"
#include "sdfg/ops/blocked_attention.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The blocks for up to `most_queries`, unless an earlier version takes them.
struct AttentionVersion {
  int64_t most_queries;
  ops::AttentionBlocks blocks;
  bool is_thin = true;
  // Makes a kernel, in the way that `manner` tells of.
  std::function<absl::StatusOr<Node>(ops::Tasks)> schedule;
  std::string manner;
};

struct AttentionTarget {
  // See ops::AttentionBlocks. Any operand or result that is only widened from
  // halves, or only rounded to them, is then those halves.
  bool keeps_rows_apart = false;
  // Says why it cannot take a call.
  std::function<absl::Status(const ops::AttentionCall&)> check =
      [](const ops::AttentionCall&) { return absl::OkStatus(); };
  std::function<std::vector<AttentionVersion>(const Node&,
                                              const ops::AttentionCall&)>
      versions;
};

// Whether `node` is a call of attention, or of its gradient, that suits
// TileAttention. If it is one that does not, a remark says why.
bool IsTileableAttention(const Sdfg& sdfg, const Node& node,
                         const AttentionTarget& target,
                         const Remarks& remarks = {});

// Expands each such call at the top level into kernels that never store all the
// scores. Where the number of queries varies, a branch picks the blocks for it.
absl::Status TileAttention(Sdfg& sdfg, const AttentionTarget& target,
                           const Remarks& remarks);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_ATTENTION_TILER_H_
