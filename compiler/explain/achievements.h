#ifndef POLYLOOM_COMPILER_EXPLAIN_ACHIEVEMENTS_H_
#define POLYLOOM_COMPILER_EXPLAIN_ACHIEVEMENTS_H_

// Reads tiles, vectors and threads off the shape of an optimized graph, so that
// it does not matter which pass made them.

#include <cstddef>
#include <optional>
#include <string>

#include "compiler/explain/explanation.h"
#include "compiler/explain/placement.h"
#include "compiler/explain/subject.h"

namespace polyloom::explain {

// How the tasklet at `placement` is tiled, vectorized or parallel, if it is.
std::optional<std::string> Achievement(Aspect aspect, const Subjects& subjects,
                                       const Subject& subject,
                                       const Placement& placement);

// The depth of the subject's source loop that `level` of `placement` walks
// along, if the subscripts leave no doubt.
std::optional<size_t> SourceLoopOf(const Subjects& subjects,
                                   const Subject& subject,
                                   const Placement& placement,
                                   const Level& level);

// The depth in `placement` from which the output keeps its values: that of its
// map if it is a local, and else 0.
size_t DepthOfOutput(const Placement& placement);

// A function of the C library that the tasklet calls.
std::optional<ScalarOp> LibraryFunction(const Tasklet& tasklet);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_ACHIEVEMENTS_H_
