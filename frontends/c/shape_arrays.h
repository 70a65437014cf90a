#ifndef POLYLOOM_FRONTENDS_C_SHAPE_ARRAYS_H_
#define POLYLOOM_FRONTENDS_C_SHAPE_ARRAYS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "frontends/c/lower.h"
#include "frontends/c/parameters.h"

namespace polyloom::c_frontend {

// Gives each array the shape that its accesses need, makes their subscripts
// quasi-affine, and assumes that they stay within their rows. Returns, for each
// container, the elements from its variable's address to its start, or the
// first column of an array of pointers.
absl::StatusOr<std::vector<SymInt>> ShapeArrays(Draft& draft,
                                                Parameters& parameters);

// Assumes that the scratch arrays are used within their declared sizes. With
// such a bound, each thread can have its own.
void BoundWorkArrays(Draft& draft, const std::vector<bool>& is_scratch);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SHAPE_ARRAYS_H_
