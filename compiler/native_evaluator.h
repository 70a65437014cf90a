#ifndef POLYLOOM_COMPILER_NATIVE_EVALUATOR_H_
#define POLYLOOM_COMPILER_NATIVE_EVALUATOR_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/graph/evaluator.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// An Evaluator that compiles the graphs for which that pays. The code is the
// same on every CPU of the host's kind, whatever the program is compiled for.
absl::StatusOr<std::vector<Evaluation>> EvaluateNatively(
    absl::Span<const Sdfg> graphs);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_EVALUATOR_H_
