#include "passes/transforms/scalarize.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A body that writes one element before it reads any, and touches no other.
struct Lifetime {
  Body* body;
  Map* map;  // Whose body that is, if any.
};

bool IsLifetime(const Body& body, ContainerId id) {
  std::optional<Indices> element;
  bool holds = true;
  for (const Node& node : body) {
    ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
      if (memlet.container != id) return;
      if (!element) {
        holds = node.As<Tasklet>() != nullptr && access == Access::kWrite &&
                !memlet.reduction && memlet.predicate.always();
        element = memlet.subscripts;
      }
      holds = holds && memlet.subscripts == *element;
    });
  }
  return holds && element;
}

// Returns whether they cover all uses of the container in `body`.
bool FindLifetimes(Body& body, Map* map, ContainerId id,
                   std::vector<Lifetime>& found) {
  if (IsLifetime(body, id)) {
    found.push_back({&body, map});
    return true;
  }
  return std::ranges::all_of(body, [&](Node& node) {
    if (std::ranges::count(ContainersOf(node), id) == 0) return true;
    const Branch* branch = node.As<Branch>();
    const bool only_encloses =
        branch != nullptr
            ? std::ranges::count(ReadsOf(branch->condition), id,
                                 &Memlet::container) == 0
            : node.As<Map>() != nullptr || node.As<Loop>() != nullptr;
    return only_encloses &&
           std::ranges::all_of(BodiesOf(node), [&](Body* inner) {
             return FindLifetimes(*inner, node.As<Map>(), id, found);
           });
  });
}

}  // namespace

void Scalarize(Sdfg& sdfg, absl::Span<const ContainerId> scratch, Body& body) {
  for (const ContainerId id : scratch) {
    std::vector<Lifetime> lifetimes;
    if (!FindLifetimes(body, nullptr, id, lifetimes) ||
        std::ranges::any_of(lifetimes, [](const Lifetime& lifetime) {
          return std::ranges::any_of(*lifetime.body, UsesThreads);
        })) {
      continue;
    }
    for (const auto [inner, map] : lifetimes) {
      const ContainerId scalar = AddLocal(sdfg, id, "local", {});
      for (Node& node : *inner) {
        EditEachMemlet(node, [&](Memlet& memlet, Access) {
          if (memlet.container != id) return;
          memlet.container = scalar;
          memlet.subscripts.clear();
        });
      }
      if (map != nullptr) {
        map->locals.push_back(scalar);
      } else {
        *inner = {MapNode({}, std::move(*inner), {scalar})};
      }
    }
  }
}

}  // namespace polyloom
