#include "passes/graph/recognize_operators.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "passes/analysis/usage.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/pattern_site.h"
#include "passes/graph/recognize_rules.h"
#include "passes/graph/remove_dead_nodes.h"

namespace polyloom {

void RecognizeOperators(Sdfg& sdfg) {
  Usage usage(sdfg);
  ConstantValues constants(sdfg, usage);
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    Site site(sdfg, usage, constants, position);
    for (const auto rule : {RecognizeGelu, RecognizeNorm, AbsorbParameter,
                            RecognizeLogSoftmax, RecognizeAttention}) {
      std::optional<Body> nodes = rule(site);
      if (!nodes) continue;
      // The last node takes the place at once, for later rules to build on.
      Node& node = sdfg.body[position];
      usage.Remove(node, position);
      node = std::move(nodes->back());
      usage.Add(node, position);
      nodes->pop_back();
      for (Node& before : *nodes) {
        edits.InsertBefore(position, std::move(before));
      }
      break;
    }
  }
  std::move(edits).Apply();
  RemoveDeadNodes(sdfg);
}

}  // namespace polyloom
