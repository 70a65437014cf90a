#include "passes/graph/remove_dead_nodes.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/sources.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "sdfg/traverse.h"

namespace polyloom {

std::vector<SourceLocation> EraseDeadNodes(Sdfg& sdfg) {
  std::vector<SourceLocation> erased;
  absl::flat_hash_set<ContainerId> read_later;
  const auto is_needed = [&](ContainerId id) {
    const Role role = sdfg[id].role;
    return role == Role::kOutput || role == Role::kInOut ||
           role == Role::kFault || read_later.contains(id);
  };
  BodyEdits edits(sdfg);
  for (size_t i = sdfg.body.size(); i-- > 0;) {
    const Node& node = sdfg.body[i];
    if (node.As<Let>() == nullptr &&
        std::ranges::none_of(ContainersOf(node, Access::kWrite), is_needed)) {
      Append(erased, SourcesOf(node));
      edits.Erase(i);
      continue;
    }
    for (const ContainerId id : ContainersOf(node)) {
      read_later.insert(id);
    }
  }
  std::move(edits).Apply();
  return erased;
}

void RemoveDeadNodes(Sdfg& sdfg, const Remarks& remarks) {
  for (const SourceLocation& location : EraseDeadNodes(sdfg)) {
    remarks.Done(Topic::kRemoved, location,
                 "removed, as no result depends on it");
  }
}

}  // namespace polyloom
