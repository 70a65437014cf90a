#ifndef POLYLOOM_FRONTENDS_C_LIVENESS_H_
#define POLYLOOM_FRONTENDS_C_LIVENESS_H_

#include "absl/types/span.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Statements of one function that follow each other.
using Run = absl::Span<const Stmt>;

// Whether `run` may see the value that `variable` has before it.
bool IsReadFirst(const Variable& variable, Run run);

// Whether nothing sees the value that `variable` has after `run`.
bool IsDeadAfter(const Variable& variable, Run run, const Function& function);

// Whether no value of `variable` enters or leaves `run`.
bool IsScratch(const Variable& variable, Run run, const Function& function);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_LIVENESS_H_
