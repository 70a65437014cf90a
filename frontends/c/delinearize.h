#ifndef POLYLOOM_FRONTENDS_C_DELINEARIZE_H_
#define POLYLOOM_FRONTENDS_C_DELINEARIZE_H_

#include <vector>

#include "frontends/c/domain.h"
#include "sdfg/memlet.h"

namespace polyloom::c_frontend {

// One mention of an array, and the iterations that get to it.
struct ArrayAccess {
  Indices subscripts;
  Domain domain;
};

// How a flat array is seen to have dimensions.
struct Rows {
  Shape sizes;    // Of all but the outermost.
  SymInt origin;  // The flat position of the element [0, ..., 0].
};

// Splits the one subscript of all `accesses`, as from [i*n + j] to [i, j]. Each
// still names the same element; that it stays within its row is only likely.
Rows Delinearize(std::vector<ArrayAccess>& accesses);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_DELINEARIZE_H_
