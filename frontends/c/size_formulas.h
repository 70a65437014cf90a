#ifndef POLYLOOM_FRONTENDS_C_SIZE_FORMULAS_H_
#define POLYLOOM_FRONTENDS_C_SIZE_FORMULAS_H_

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Polynomials in variables. No variable leads back to itself.
using SizeFormulas = absl::flat_hash_map<const Variable*, Expr>;

// Guesses how `sizes` depend on each other, from the one value that the file
// gives each. After `stride = 3 * width` and `head = width / heads`, the rows
// of `x[t * stride + h * head + i]` only show if `width` is `heads * head`.
SizeFormulas GuessFormulas(absl::Span<const Variable* const> sizes);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SIZE_FORMULAS_H_
