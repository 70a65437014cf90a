#ifndef POLYLOOM_PASSES_GRAPH_FOLD_CONSTANTS_H_
#define POLYLOOM_PASSES_GRAPH_FOLD_CONSTANTS_H_

#include "absl/status/status.h"
#include "passes/graph/evaluator.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Turns each temporary that nests compute from constants alone into a
// constant. A result much larger than its inputs, or one that takes much longer
// to compute than to copy, is left to run time. Each input is freed after its
// last use, unless another graph shares it.
absl::Status FoldConstantsWith(Sdfg& sdfg, const Evaluator& evaluator,
                               const Remarks& remarks = {});

// The same with the interpreter.
absl::Status FoldConstants(Sdfg& sdfg, const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_FOLD_CONSTANTS_H_
