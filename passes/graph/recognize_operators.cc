#include "passes/graph/recognize_operators.h"

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/usage.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/pattern_site.h"
#include "passes/graph/recognize_rules.h"
#include "passes/graph/remove_dead_nodes.h"
#include "sdfg/traverse.h"

namespace polyloom {

void RecognizeOperators(Sdfg& sdfg, const Remarks& remarks) {
  Usage usage(sdfg);
  // What a pattern leaves dead has gone into those that read it.
  absl::flat_hash_map<std::string, std::vector<SourceLocation>> readers;
  for (const Node& node : sdfg.body) {
    if (!remarks.wants_all()) break;
    for (const ContainerId id : ContainersOf(node, Access::kWrite)) {
      for (const size_t reader : usage.Readers(id)) {
        readers[node.location.ToString()].push_back(sdfg.body[reader].location);
      }
    }
  }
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
  for (const SourceLocation& location : EraseDeadNodes(sdfg)) {
    remarks.Done(Topic::kMoved, location, "computed inside ",
                 readers[location.ToString()]);
  }
}

}  // namespace polyloom
