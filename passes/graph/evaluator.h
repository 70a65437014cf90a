#ifndef POLYLOOM_PASSES_GRAPH_EVALUATOR_H_
#define POLYLOOM_PASSES_GRAPH_EVALUATOR_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Does what the interpreter does with one graph and these inputs.
using Evaluation = std::function<absl::Status(absl::Span<Array> inputs)>;

// Prepares several graphs at once, and may give null for one that it leaves to
// the interpreter. Each is a list of nests of fixed sizes. All its containers
// are inputs, of which it writes only the first.
using Evaluator = std::function<absl::StatusOr<std::vector<Evaluation>>(
    absl::Span<const Sdfg> graphs)>;

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_EVALUATOR_H_
