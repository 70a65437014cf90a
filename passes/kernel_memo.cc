#include "passes/kernel_memo.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/append.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Nests, as their form and what they fill it with.
struct Instance {
  Instance(const Sdfg& sdfg, absl::Span<const Nest> nests,
           absl::Span<const ContainerId> scratch) {
    for (const Nest& nest : nests) {
      Node node{Map{nest.dimensions,
                    {{nest.tasklet}, {Branch{Scalar::Holds(nest.guard)}}}}};
      if (nest.condition)
        node.As<Map>()->body.push_back({Branch{*nest.condition}});
      EditEachMemlet(node, [&](Memlet& memlet, Access) {
        memlet.container = static_cast<ContainerId>(
            PositionAfterAdding(ids, memlet.container));
      });
      nest_forms.emplace_back(PositionAfterAdding(locations, nest.location),
                              nest.shares_loops, std::move(node));
    }
    for (const ContainerId id : ids) {
      const Container& container = sdfg[id];
      container_forms.emplace_back(container.dtype, container.role,
                                   container.shape, container.layout,
                                   std::ranges::count(scratch, id) > 0);
    }
  }

  bool HasTheFormOf(const Instance& other) const {
    return container_forms == other.container_forms &&
           nest_forms == other.nest_forms;
  }

  std::vector<std::tuple<DType, Role, Shape, Layout, bool>> container_forms;
  std::vector<std::tuple<size_t, bool, Node>> nest_forms;
  std::vector<ContainerId> ids;
  std::vector<SourceLocation> locations;
};

// `added`, which is named after a container of `from`, for the like of `to`.
Container Renamed(const Sdfg& sdfg, Container added, const Instance& from,
                  const Instance& to) {
  const std::string name = added.name;
  size_t longest = 0;
  for (size_t i = 0; i < from.ids.size(); ++i) {
    const std::string& stem = sdfg[from.ids[i]].name;
    if (stem.size() <= longest || !name.starts_with(stem)) continue;
    longest = stem.size();
    added.name = sdfg[to.ids[i]].name + name.substr(longest);
    added.location = sdfg[to.ids[i]].location;
  }
  return added;
}

Body Copy(Sdfg& sdfg, Body kernel, const Instance& from, const Instance& to) {
  absl::flat_hash_map<ContainerId, ContainerId> copies;
  for (size_t i = 0; i < from.ids.size(); ++i) copies[from.ids[i]] = to.ids[i];
  const auto redirect = [&](ContainerId& id) {
    if (!copies.contains(id))
      copies[id] = sdfg.Add(Renamed(sdfg, sdfg[id], from, to));
    id = copies[id];
  };
  for (Node& root : kernel) {
    EditEachMemlet(root,
                   [&](Memlet& memlet, Access) { redirect(memlet.container); });
    EditEachNode(root, [&](Node& node) {
      if (Map* map = node.As<Map>())
        std::ranges::for_each(map->locals, redirect);
      const auto found = std::ranges::find(from.locations, node.location);
      if (found != from.locations.end())
        node.location = to.locations[found - from.locations.begin()];
    });
  }
  return kernel;
}

}  // namespace

struct KernelMemo::Entry {
  Instance instance;
  absl::StatusOr<Body> kernel;
};

KernelMemo::KernelMemo() = default;
KernelMemo::~KernelMemo() = default;

absl::StatusOr<Body> KernelMemo::Schedule(
    Sdfg& sdfg, absl::Span<const Nest> nests,
    absl::Span<const ContainerId> scratch,
    absl::FunctionRef<absl::StatusOr<Body>()> schedule) {
  Instance instance(sdfg, nests, scratch);
  for (const auto& [earlier, kernel] : entries_) {
    if (!instance.HasTheFormOf(earlier)) continue;
    RETURN_IF_ERROR(kernel.status());
    return Copy(sdfg, *kernel, earlier, instance);
  }
  entries_.push_back({std::move(instance), schedule()});
  return entries_.back().kernel;
}

}  // namespace polyloom
