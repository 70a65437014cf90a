#ifndef POLYLOOM_FRONTENDS_C_INDEX_ELEMENTS_H_
#define POLYLOOM_FRONTENDS_C_INDEX_ELEMENTS_H_

// The loads of integers that become subscripts or bounds in `run`. Each is sure
// to happen, and comes after those that its own address needs.

#include <vector>

#include "frontends/c/index_reader.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

std::vector<const Expr*> IndexElements(const Expr& expr, Run run);
// On the sides of its condition that are the same in each iteration.
std::vector<const Expr*> IndexElements(const LoopParts& loop, Run run);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_INDEX_ELEMENTS_H_
