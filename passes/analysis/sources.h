#ifndef POLYLOOM_PASSES_ANALYSIS_SOURCES_H_
#define POLYLOOM_PASSES_ANALYSIS_SOURCES_H_

#include <vector>

#include "passes/append.h"
#include "sdfg/node.h"
#include "sdfg/traverse.h"

namespace polyloom {

// The known locations of the statements in `root`, each once and in order.
inline std::vector<SourceLocation> SourcesOf(const Node& root) {
  std::vector<SourceLocation> sources;
  ForEachNode(root, [&](const Node& node) {
    if (BodiesOf(node).empty() && node.location != SourceLocation()) {
      PositionAfterAdding(sources, node.location);
    }
  });
  return sources;
}

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_SOURCES_H_
