#ifndef POLYLOOM_FRONTENDS_C_INDEPENDENCE_H_
#define POLYLOOM_FRONTENDS_C_INDEPENDENCE_H_

#include "absl/status/status.h"
#include "sdfg/sdfg.h"

namespace polyloom::c_frontend {

// isl cannot see into a loop that takes subscripts or bounds from memory. So
// this makes a map of each such loop at the top level, and fails unless each
// iteration plainly has its own scalars and its own elements of all that
// changes.
absl::Status MapIrregularLoops(Sdfg& sdfg);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_INDEPENDENCE_H_
