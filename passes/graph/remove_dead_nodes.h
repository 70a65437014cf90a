#ifndef POLYLOOM_PASSES_GRAPH_REMOVE_DEAD_NODES_H_
#define POLYLOOM_PASSES_GRAPH_REMOVE_DEAD_NODES_H_

#include <vector>

#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Removes the top-level nodes that no output depends on.
void RemoveDeadNodes(Sdfg& sdfg, const Remarks& remarks = {});
// The same for a pass that knows better why they are dead: returns where.
std::vector<SourceLocation> EraseDeadNodes(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_REMOVE_DEAD_NODES_H_
