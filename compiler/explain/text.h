#ifndef POLYLOOM_COMPILER_EXPLAIN_TEXT_H_
#define POLYLOOM_COMPILER_EXPLAIN_TEXT_H_

#include <string>

#include "compiler/explain/explanation.h"

namespace polyloom::explain {

// A paragraph for each group of layers, with one line for each finding. Control
// characters in users' names are written as escapes.
std::string ToText(const Explanation& explanation);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_TEXT_H_
