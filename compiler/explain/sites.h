#ifndef POLYLOOM_COMPILER_EXPLAIN_SITES_H_
#define POLYLOOM_COMPILER_EXPLAIN_SITES_H_

#include <vector>

#include "compiler/explain/explanation.h"
#include "passes/remarks.h"

namespace polyloom::explain {

// Adds a site for each location in the sources of the explanation's graphs.
void AddSites(Explanation& explanation);

// Gives each site those of `remarks` that are worth reading: none twice, none
// that a later pass has outdated, and none about a negligible part of its work.
void AddRemarks(std::vector<Remark> remarks, Explanation& explanation);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_SITES_H_
