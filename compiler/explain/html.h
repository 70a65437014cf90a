#ifndef POLYLOOM_COMPILER_EXPLAIN_HTML_H_
#define POLYLOOM_COMPILER_EXPLAIN_HTML_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/explain/explanation.h"
#include "compiler/profile/profile.h"

namespace polyloom::explain {

// One page that needs nothing else. `profiles` has an entry for each trace: the
// times of its optimized graph, or why there are none.
std::string ToHtml(const Explanation& explanation,
                   absl::Span<const absl::StatusOr<Profile>> profiles);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_HTML_H_
