#ifndef POLYLOOM_COMPILER_EXPLAIN_SITES_H_
#define POLYLOOM_COMPILER_EXPLAIN_SITES_H_

#include <cstddef>

#include "compiler/explain/explanation.h"
#include "compiler/explain/subject.h"

namespace polyloom::explain {

// Appends the sites of one of the explanation's traces, with their findings,
// and the remarks that belong to none of them.
void AddSites(size_t trace, const Settings& settings, Explanation& explanation);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_SITES_H_
