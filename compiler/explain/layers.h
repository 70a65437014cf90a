#ifndef POLYLOOM_COMPILER_EXPLAIN_LAYERS_H_
#define POLYLOOM_COMPILER_EXPLAIN_LAYERS_H_

#include <vector>

#include "absl/types/span.h"
#include "compiler/explain/explanation.h"

namespace polyloom::explain {

// Groups the sites in `order` that have one line, one summary and the same
// findings, once the numbers in the names of modules are left out.
std::vector<Layers> GroupLayers(const Explanation& explanation,
                                absl::Span<const SiteId> order);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_LAYERS_H_
