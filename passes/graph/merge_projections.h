#ifndef POLYLOOM_PASSES_GRAPH_MERGE_PROJECTIONS_H_
#define POLYLOOM_PASSES_GRAPH_MERGE_PROJECTIONS_H_

#include "absl/status/status.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Merges the linear layers with constant weights that make an attention's
// query, key and value from one input into a single, wider one. Layers with
// other readers stay apart, since each would lose its epilogue.
absl::Status MergeProjections(Sdfg& sdfg, const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_MERGE_PROJECTIONS_H_
