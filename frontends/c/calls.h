#ifndef POLYLOOM_FRONTENDS_C_CALLS_H_
#define POLYLOOM_FRONTENDS_C_CALLS_H_

// Which functions of the file a region takes in.

#include <cstddef>

#include "absl/types/span.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

inline constexpr size_t kDeepestCalls = 3;

bool IsSmallAndPlain(const Function& callee);

// Whether `call` can be inlined into a region of `function`, where it comes
// from the last of the `callees` that are being inlined.
bool MayInline(const Expr& call, const Function& function,
               absl::Span<const Function* const> callees);

bool MayReturn(const Stmt& stmt);
bool MustReturn(const Stmt& stmt);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_CALLS_H_
