#include "frontends/c/scalar_stores.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "frontends/c/domain.h"
#include "sdfg/traverse.h"

namespace polyloom::c_frontend {
namespace {

bool Reads(const Body& body, ContainerId id) {
  return std::ranges::any_of(body, [&](const Node& node) {
    return std::ranges::count(ContainersOf(node, Access::kRead), id) > 0;
  });
}

// Drops the tasklets whose output fails `keep`, and what is then empty.
template <typename Keep>
void Filter(Body& body, const Keep& keep) {
  for (Node& node : body) {
    for (Body* inner : BodiesOf(node)) Filter(*inner, keep);
  }
  std::erase_if(body, [&](const Node& node) {
    if (const auto* tasklet = node.As<Tasklet>()) {
      return !keep(tasklet->output.container);
    }
    return node.As<Let>() == nullptr &&
           std::ranges::all_of(BodiesOf(node), &Body::empty);
  });
  for (auto node = body.end(); node != body.begin();) {
    const Let* let = (--node)->As<Let>();
    if (let != nullptr &&
        std::ranges::count(
            FreeSymbols({Map{.body = Body(node + 1, body.end())}}),
            let->symbol.name, &Symbol::name) == 0) {
      node = body.erase(node);
    }
  }
}

bool IsTasklet(const Node& node) { return node.As<Tasklet>() != nullptr; }

// Whether the last iteration of a loop over stores to one scalar is sure to
// overwrite what the others store.
bool LastIterationDecides(const Loop& loop) {
  bool has_loops = false;
  bool is_uniform = true;
  for (const Node& child : loop.body) {
    ForEachNode(child, [&](const Node& node) {
      has_loops |= node.As<Loop>() != nullptr;
      if (const auto* branch = node.As<Branch>()) {
        is_uniform &=
            std::ranges::count(FreeSymbols({Branch{branch->condition}}),
                               loop.iterator.name, &Symbol::name) == 0;
      }
    });
  }
  return !has_loops &&
         (is_uniform || std::ranges::any_of(loop.body, IsTasklet));
}

// Shortens a body that only stores to one scalar, and reads nothing.
void KeepLastStores(Body& body) {
  const auto sure = std::find_if(body.rbegin(), body.rend(), IsTasklet);
  if (sure != body.rend()) body.erase(body.begin(), sure.base() - 1);
  for (Node& node : body) {
    for (Body* inner : BodiesOf(node)) KeepLastStores(*inner);
    const Loop* loop = node.As<Loop>();
    if (loop == nullptr || !LastIterationDecides(*loop)) continue;
    const Bindings last = {{loop->iterator.name, LastValue(*loop)}};
    node = {Branch{Scalar::Holds(Less(0, TripCount(*loop))), loop->body},
            node.location};
    EditEachNode(node, [&](Node& inner) {
      if (auto* tasklet = inner.As<Tasklet>()) {
        *tasklet = Substitute(*tasklet, last);
      } else if (auto* branch = inner.As<Branch>()) {
        branch->condition = Substitute(branch->condition, last);
      }
    });
  }
}

}  // namespace

void TidyScalarStores(Sdfg& sdfg,
                      absl::FunctionRef<bool(ContainerId)> is_scratch) {
  std::vector<ContainerId> pending = sdfg.ContainerIds();
  const auto is_unread = [&](ContainerId id) {
    return sdfg[id].rank() == 0 && !Reads(sdfg.body, id);
  };
  // Dropping the stores to one scalar can leave another unread.
  for (auto next = std::ranges::find_if(pending, is_unread);
       next != pending.end(); next = std::ranges::find_if(pending, is_unread)) {
    const ContainerId id = *next;
    pending.erase(next);
    Body stores;
    if (!is_scratch(id)) {
      stores = sdfg.body;
      Filter(stores, [&](ContainerId output) { return output == id; });
      if (!ContainersOf({Map{.body = stores}}, Access::kRead).empty()) continue;
      KeepLastStores(stores);
    }
    Filter(sdfg.body, [&](ContainerId output) { return output != id; });
    sdfg.body.insert(sdfg.body.end(), stores.begin(), stores.end());
  }
}

}  // namespace polyloom::c_frontend
