#ifndef POLYLOOM_SDFG_IO_DOT_H_
#define POLYLOOM_SDFG_IO_DOT_H_

#include <string>

#include "sdfg/sdfg.h"

namespace polyloom {

// Draws a valid graph in Graphviz's language. Scopes are clusters, and memlets
// are edges to and from access nodes. Each write makes a new access node, which
// a dotted edge joins to the container's previous one.
std::string ToDot(const Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_DOT_H_
