#ifndef POLYLOOM_PASSES_GRAPH_PAD_CONTAINERS_H_
#define POLYLOOM_PASSES_GRAPH_PAD_CONTAINERS_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Stores the zeros that a sum of products reads around a container, so that
// its inner loop tests no bounds. A temporary grows a border in place, and its
// producer writes the inside; anything else is copied into one that has it.
void PadContainers(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_PAD_CONTAINERS_H_
