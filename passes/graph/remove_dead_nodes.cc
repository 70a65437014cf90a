#include "passes/graph/remove_dead_nodes.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/usage.h"
#include "sdfg/traverse.h"

namespace polyloom {

void RemoveDeadNodes(Sdfg& sdfg) {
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
      edits.Erase(i);
      continue;
    }
    for (const ContainerId id : ContainersOf(node)) {
      read_later.insert(id);
    }
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
