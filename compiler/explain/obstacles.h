#ifndef POLYLOOM_COMPILER_EXPLAIN_OBSTACLES_H_
#define POLYLOOM_COMPILER_EXPLAIN_OBSTACLES_H_

#include <vector>

#include "compiler/explain/explanation.h"
#include "compiler/explain/placement.h"
#include "compiler/explain/subject.h"

namespace polyloom::explain {

// Why the tasklet at `placement` is not tiled, vectorized or parallel. There is
// at least one reason.
std::vector<Finding> Obstacles(Aspect aspect, const Subjects& subjects,
                               const Subject& subject,
                               const Placement& placement);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_OBSTACLES_H_
