#include "passes/schedule/subprogram.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "passes/graph/fold_constants.h"
#include "passes/nest.h"
#include "passes/schedule/fuse_nests.h"
#include "passes/schedule/tile_reductions.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Replaces each container of `body` by its one `counterpart`.
void Redirect(Body& body,
              absl::FunctionRef<ContainerId(ContainerId)> counterpart) {
  absl::flat_hash_map<ContainerId, ContainerId> known;
  const auto redirect = [&](ContainerId& id) {
    if (!known.contains(id)) known[id] = counterpart(id);
    id = known[id];
  };
  for (Node& root : body) {
    EditEachMemlet(root,
                   [&](Memlet& memlet, Access) { redirect(memlet.container); });
    EditEachNode(root, [&](Node& node) {
      if (Map* map = node.As<Map>()) {
        std::ranges::for_each(map->locals, redirect);
      }
    });
  }
}

void TakeOffThreads(Node& node) {
  Map* map = node.As<Map>();
  if (map == nullptr) return;
  for (Dimension& dimension : map->dimensions) {
    if (IsThreaded(dimension.schedule)) {
      dimension.schedule = Schedule::kSequential;
    }
  }
}

}  // namespace

absl::StatusOr<Node> ScheduleSubprogram(Sdfg& sdfg, Body nests,
                                        absl::Span<const Symbol> outer,
                                        absl::Span<const ContainerId> scratch,
                                        const ScheduleOptions& options) {
  Sdfg part;
  part.symbols = sdfg.symbols;
  part.symbols.insert(part.symbols.end(), outer.begin(), outer.end());
  part.body = std::move(nests);
  // Passes renumber containers, but keep their names.
  absl::flat_hash_map<std::string, ContainerId> shared;
  Redirect(part.body, [&](ContainerId id) {
    Container container = sdfg[id];
    if (std::ranges::count(scratch, id) > 0) return part.Add(container);
    shared[container.name] = id;
    if (container.role == Role::kConstant) {
      return part.AddConstant(container.name, sdfg.ArrayOf(id),
                              container.location);
    }
    container.role = Role::kInOut;
    container.constant.reset();
    return part.Add(std::move(container));
  });

  TileReductions(part, options);
  RETURN_IF_ERROR(FoldConstants(part));
  FuseNests(part, options);

  std::vector<ContainerId> locals;
  Redirect(part.body, [&](ContainerId id) {
    Container container = part[id];
    if (shared.contains(container.name)) return shared[container.name];
    if (container.role == Role::kConstant) {
      return sdfg.AddConstant(container.name, part.ArrayOf(id),
                              container.location);
    }
    const bool has_no_map = container.role == Role::kTemporary;
    container.role = Role::kLocal;
    for (SymInt& size : container.shape) size = size.Bounds().max;
    const ContainerId local = sdfg.Add(std::move(container));
    if (has_no_map) locals.push_back(local);
    return local;
  });
  for (Node& node : part.body) EditEachNode(node, TakeOffThreads);
  return MapNode({}, std::move(part.body), std::move(locals));
}

}  // namespace polyloom
