#ifndef POLYLOOM_PASSES_GRAPH_FOLD_BATCH_NORM_H_
#define POLYLOOM_PASSES_GRAPH_FOLD_BATCH_NORM_H_

#include "absl/status/status.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Moves a batch norm into the weights and the bias of the convolution before
// it, where these and the statistics are constants and nothing else reads the
// convolution's result. FoldConstants then computes the new weights. It changes
// rounding, and does not fire if a channel's scale is huge or not a number.
absl::Status FoldBatchNorm(Sdfg& sdfg, const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_FOLD_BATCH_NORM_H_
