#ifndef POLYLOOM_PASSES_GRAPH_SMALL_SUBSCRIPTS_H_
#define POLYLOOM_PASSES_GRAPH_SMALL_SUBSCRIPTS_H_

#include "sdfg/scalar.h"

namespace polyloom {

// Reshapes of transposes of reshapes double their subscripts at each step. A
// pass that composes reads goes on only while this holds.
bool HasSmallSubscripts(const Scalar& value);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_SMALL_SUBSCRIPTS_H_
