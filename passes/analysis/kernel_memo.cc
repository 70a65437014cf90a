#include "passes/analysis/kernel_memo.h"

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

// All of a nest, as one node.
Node AsOneNode(const Nest& nest) {
  Body parts = {{nest.tasklet}, {Branch{Scalar::Holds(nest.guard)}}};
  if (nest.condition) parts.push_back({Branch{*nest.condition}});
  if (nest.shares_loops) parts.push_back({Barrier{}});
  return {Map{nest.dimensions, std::move(parts)}, nest.location};
}

// Nodes, as their form and what they fill it with.
struct Form {
  Form(const Sdfg& sdfg, Body nodes, absl::Span<const ContainerId> scratch) {
    for (Node& node : nodes) {
      EditEachMemlet(node, [&](Memlet& memlet, Access) {
        memlet.container = static_cast<ContainerId>(
            PositionAfterAdding(ids, memlet.container));
      });
      const size_t location =
          PositionAfterAdding(locations, std::exchange(node.location, {}));
      node_forms.emplace_back(location, std::move(node));
    }
    for (const ContainerId id : ids) {
      const Container& container = sdfg[id];
      container_forms.emplace_back(container.dtype, container.role,
                                   container.shape, container.layout,
                                   std::ranges::count(scratch, id) > 0);
    }
  }

  bool Matches(const Form& other) const {
    return container_forms == other.container_forms &&
           node_forms == other.node_forms;
  }

  std::vector<std::tuple<DType, Role, Shape, Layout, bool>> container_forms;
  std::vector<std::pair<size_t, Node>> node_forms;
  std::vector<ContainerId> ids;
  std::vector<SourceLocation> locations;
};

// `added`, which is named after a container of `from`, for the like of `to`.
Container Renamed(const Sdfg& sdfg, Container added, const Form& from,
                  const Form& to) {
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

// Those were folded from the values of its operands, which a form lacks.
bool HasOwnConstants(const Sdfg& sdfg, const Body& kernel, const Form& form) {
  return std::ranges::any_of(kernel, [&](const Node& node) {
    return std::ranges::any_of(ContainersOf(node), [&](ContainerId id) {
      return sdfg[id].role == Role::kConstant &&
             std::ranges::count(form.ids, id) == 0;
    });
  });
}

void Relocate(SourceLocation& location, const Form& from, const Form& to) {
  const auto found = std::ranges::find(from.locations, location);
  if (found == from.locations.end()) return;
  location = to.locations[found - from.locations.begin()];
}

Remark Copy(Remark remark, const Form& from, const Form& to) {
  Relocate(remark.location, from, to);
  for (Phrase& phrase : remark.text) {
    for (SourceLocation& place : phrase.places) Relocate(place, from, to);
  }
  return remark;
}

Body Copy(Sdfg& sdfg, Body kernel, const Form& from, const Form& to) {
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
      Relocate(node.location, from, to);
    });
  }
  return kernel;
}

}  // namespace

struct KernelMemo::Entry {
  Form form;
  absl::StatusOr<Body> kernel;
  std::vector<Remark> remarks;
};

KernelMemo::KernelMemo(Remarks remarks) : remarks_(std::move(remarks)) {}
KernelMemo::~KernelMemo() = default;

absl::StatusOr<Body> KernelMemo::Schedule(Sdfg& sdfg,
                                          absl::Span<const Nest> nests,
                                          absl::Span<const ContainerId> scratch,
                                          Scheduler schedule) {
  Body nodes;
  for (const Nest& nest : nests) nodes.push_back(AsOneNode(nest));
  return Recall(sdfg, std::move(nodes), scratch, schedule);
}

absl::StatusOr<Body> KernelMemo::Schedule(Sdfg& sdfg, const Node& call,
                                          Scheduler schedule) {
  return Recall(sdfg, {call}, {}, schedule);
}

absl::StatusOr<Body> KernelMemo::Recall(Sdfg& sdfg, Body nodes,
                                        absl::Span<const ContainerId> scratch,
                                        Scheduler schedule) {
  Form form(sdfg, std::move(nodes), scratch);
  for (const auto& [earlier, kernel, said] : entries_) {
    if (!form.Matches(earlier)) continue;
    RETURN_IF_ERROR(kernel.status());
    for (const Remark& remark : said) remarks_.Add(Copy(remark, earlier, form));
    return Copy(sdfg, *kernel, earlier, form);
  }
  const size_t mark = remarks_.Mark();
  absl::StatusOr<Body> kernel = schedule();
  std::vector<Remark> said = remarks_.TakeSince(mark);
  if (!kernel.ok()) said.clear();
  for (const Remark& remark : said) remarks_.Add(remark);
  if (!kernel.ok() || !HasOwnConstants(sdfg, *kernel, form)) {
    entries_.push_back({std::move(form), kernel, std::move(said)});
  }
  return kernel;
}

}  // namespace polyloom
