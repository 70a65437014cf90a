#ifndef POLYLOOM_COMPILER_EXPLAIN_EXPLAIN_H_
#define POLYLOOM_COMPILER_EXPLAIN_EXPLAIN_H_

// Compiles an input to source, and says what became of each of its lines. No
// code is built or run, and no GPU is needed.

#include <string>

#include "absl/status/statusor.h"
#include "compiler/c_source.h"
#include "compiler/compile.h"
#include "compiler/explain/explanation.h"
#include "sdfg/sdfg.h"

namespace polyloom::explain {

// `input` is what the explanation calls the model.
absl::StatusOr<Explanation> ExplainModel(const std::string& input, Sdfg sdfg,
                                         const CompileOptions& options);

absl::StatusOr<Explanation> ExplainCSource(const std::string& path,
                                           const CSourceOptions& options);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_EXPLAIN_H_
