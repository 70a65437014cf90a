#include "frontends/c/independence.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::c_frontend {
namespace {

bool Mentions(const Node& node, ContainerId id) {
  return std::ranges::count(ContainersOf(node), id) > 0;
}

// Whether no value of the scalar enters `body`.
bool IsWrittenFirst(const Body& body, ContainerId id) {
  for (const Node& node : body) {
    if (!Mentions(node, id)) continue;
    if (node.As<Tasklet>() != nullptr) {
      return std::ranges::count(ContainersOf(node, Access::kRead), id) == 0;
    }
    const auto* branch = node.As<Branch>();
    if ((branch != nullptr && Mentions({Branch{branch->condition}}, id)) ||
        !std::ranges::all_of(BodiesOf(node), [&](const Body* inner) {
          return IsWrittenFirst(*inner, id);
        })) {
      return false;
    }
  }
  return true;
}

// Whether one subscript of the array tells the iterations apart.
bool HasOwnElements(const Sdfg& sdfg, const Node& node, ContainerId id) {
  const Symbol& iterator = node.As<Loop>()->iterator;
  std::vector<Indices> accesses;
  ForEachMemlet(node, [&](const Memlet& memlet, Access) {
    if (memlet.container == id) accesses.push_back(memlet.subscripts);
  });
  const auto is_outer = [&](const Symbol& symbol) {
    return symbol.name == iterator.name ||
           std::ranges::count(sdfg.symbols, symbol.name, &Symbol::name) > 0;
  };
  for (size_t axis = 0; axis < accesses[0].size(); ++axis) {
    const SymInt& first = accesses[0][axis];
    if (Coefficient(first, iterator.name).value_or(0) != 0 &&
        std::ranges::all_of(SymbolsOf(first), is_outer) &&
        std::ranges::all_of(accesses, [&](const Indices& subscripts) {
          return subscripts[axis] == first;
        })) {
      return true;
    }
  }
  return false;
}

absl::Status MakeMap(Sdfg& sdfg, Node& node) {
  const Loop* loop = node.As<Loop>();
  if (loop == nullptr || loop->step != 1) {
    return Unsupported(
        "a subscript or bound is read from memory, and not in a "
        "loop that counts up by one");
  }
  std::vector<ContainerId> locals;
  for (const ContainerId id : ContainersOf(node, Access::kWrite)) {
    const Container& container = sdfg[id];
    const auto is_apart = [&](const Node& other) {
      return &other == &node || !Mentions(other, id);
    };
    if (container.rank() == 0 && container.role == Role::kTemporary &&
        IsWrittenFirst(loop->body, id) &&
        std::ranges::all_of(sdfg.body, is_apart)) {
      locals.push_back(id);
    } else if (!HasOwnElements(sdfg, node, id)) {
      return Unsupported(
          "a subscript or bound is read from memory, and the "
          "iterations may depend on each other through ",
          container.name);
    }
  }
  for (const ContainerId id : locals) sdfg[id].role = Role::kLocal;
  node.content = Map{{{loop->iterator, loop->begin, loop->end}},
                     loop->body,
                     std::move(locals)};
  return absl::OkStatus();
}

}  // namespace

absl::Status MapIrregularLoops(Sdfg& sdfg) {
  for (Node& root : sdfg.body) {
    bool is_irregular = false;
    ForEachNode(root, [&](const Node& node) {
      is_irregular |= node.As<Let>() != nullptr;
    });
    if (is_irregular) {
      RETURN_IF_ERROR(At(root.location.ToString(), MakeMap(sdfg, root)));
    }
  }
  return absl::OkStatus();
}

}  // namespace polyloom::c_frontend
