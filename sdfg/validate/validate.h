#ifndef POLYLOOM_SDFG_VALIDATE_VALIDATE_H_
#define POLYLOOM_SDFG_VALIDATE_VALIDATE_H_

#include "absl/status/status.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Checks the rules of the IR, and names the first element that breaks one.
// Every other function on graphs may assume that they hold.
//
// Bounds, iterator ranges and the independence of iterations are undecidable in
// general. They are refused only with a witness: an iteration that does run,
// and goes wrong, when the graph's symbols have their typical values.
absl::Status Validate(const Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_VALIDATE_VALIDATE_H_
