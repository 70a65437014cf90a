#ifndef POLYLOOM_PASSES_GRAPH_NARROW_LAYERS_H_
#define POLYLOOM_PASSES_GRAPH_NARROW_LAYERS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "passes/narrowing.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Rounds the operands of the linear layers, convolutions, embeddings and
// attentions at the top level, by formulas that the later passes keep narrow.
absl::Status NarrowLayers(Sdfg& sdfg, const Narrowing& narrowing,
                          const Remarks& remarks = {});

// The same, but each layer takes its input as it comes.
absl::Status NarrowOnlyWeights(Sdfg& sdfg, const Narrowing& narrowing);

// Leaves the results as they are, and appends an output for each such layer:
// the relative error that narrowing it alone gives its own result. Returns
// where the layers are.
absl::StatusOr<std::vector<SourceLocation>> AddNarrowingErrors(
    Sdfg& sdfg, const Narrowing& narrowing);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_NARROW_LAYERS_H_
