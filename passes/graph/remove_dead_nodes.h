#ifndef POLYLOOM_PASSES_GRAPH_REMOVE_DEAD_NODES_H_
#define POLYLOOM_PASSES_GRAPH_REMOVE_DEAD_NODES_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Removes the top-level nodes that no output depends on.
void RemoveDeadNodes(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_REMOVE_DEAD_NODES_H_
