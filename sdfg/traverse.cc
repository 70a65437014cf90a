#include "sdfg/traverse.h"

#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace polyloom {
namespace {

// The one expression that a node evaluates itself, or null.
template <typename MaybeConstNode>
auto* ScalarOf(MaybeConstNode& node) {
  if (auto* loop = node.template As<While>()) return &loop->condition;
  if (auto* branch = node.template As<Branch>()) return &branch->condition;
  if (auto* let = node.template As<Let>()) return &let->value;
  auto* tasklet = node.template As<Tasklet>();
  return tasklet == nullptr ? nullptr : &tasklet->value;
}

// Visits the memlets that a node holds outside its expression.
template <typename MaybeConstNode, typename Visitor>
void VisitStoredMemlets(MaybeConstNode& node, Visitor visit) {
  if (auto* tasklet = node.template As<Tasklet>()) {
    visit(tasklet->output, Access::kWrite);
  } else if (auto* prefetch = node.template As<Prefetch>()) {
    visit(prefetch->from, Access::kRead);
  } else if (auto* call = node.template As<LibraryNode>()) {
    for (auto& input : call->inputs) {
      if (input) visit(input->memlet, Access::kRead);
    }
    for (auto& output : call->outputs) visit(output.memlet, Access::kWrite);
  }
}

template <typename MaybeConstBody, typename MaybeConstNode>
std::vector<MaybeConstBody*> Bodies(MaybeConstNode& node) {
  if (auto* map = node.template As<Map>()) return {&map->body};
  if (auto* loop = node.template As<Loop>()) return {&loop->body};
  if (auto* loop = node.template As<While>()) return {&loop->body};
  if (auto* branch = node.template As<Branch>()) {
    return {&branch->then_body, &branch->else_body};
  }
  return {};
}

std::vector<ContainerId> Containers(const Node& node,
                                    std::optional<Access> wanted) {
  std::vector<ContainerId> ids;
  absl::flat_hash_set<ContainerId> seen;
  ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
    if (access == wanted.value_or(access) &&
        seen.insert(memlet.container).second) {
      ids.push_back(memlet.container);
    }
  });
  return ids;
}

class SymbolSet {
 public:
  void Add(const Symbol& symbol) { symbols_.emplace(symbol.name, symbol); }
  void Remove(const Symbol& symbol) { symbols_.erase(symbol.name); }

  void Add(absl::Span<const SymInt> values) {
    for (const SymInt& value : values) {
      for (const Symbol& symbol : SymbolsOf(value)) Add(symbol);
    }
  }
  void Add(const Memlet& memlet) {
    Add(memlet.subscripts);
    Add(memlet.predicate.conditions());
  }
  void Add(const Scalar& root) {
    for (const Scalar& node : PostOrder(root)) {
      if (node.op() == ScalarOp::kIndex) Add({&node.index(), 1});
      if (node.op() == ScalarOp::kHolds) Add(node.predicate().conditions());
      if (node.op() == ScalarOp::kRead) Add(node.memlet());
    }
  }
  void Add(const View& view) {
    Add(view.memlet);
    for (const SymInt& axis : AxesOf(view.shape)) {
      if (const Symbol* symbol = axis.AsSymbol()) Remove(*symbol);
    }
    Add(view.shape);
  }
  void Add(const LibraryNode& call) {
    for (const std::optional<View>& input : call.inputs) {
      if (input) Add(*input);
    }
    for (const View& output : call.outputs) Add(output);
    for (const auto& [name, attribute] : call.attributes.entries()) {
      if (const auto* size = std::get_if<SymInt>(&attribute)) Add({size, 1});
      if (const auto* sizes = std::get_if<Shape>(&attribute)) Add(*sizes);
    }
  }

  std::vector<Symbol> Sorted() const {
    std::vector<Symbol> sorted;
    sorted.reserve(symbols_.size());
    for (const auto& [name, symbol] : symbols_) sorted.push_back(symbol);
    return sorted;
  }

 private:
  std::map<std::string, Symbol> symbols_;
};

}  // namespace

std::vector<const Body*> BodiesOf(const Node& node) {
  return Bodies<const Body>(node);
}

std::vector<Body*> BodiesOf(Node& node) { return Bodies<Body>(node); }

void ForEachNode(const Node& node, absl::FunctionRef<void(const Node&)> visit) {
  visit(node);
  for (const Body* body : BodiesOf(node)) {
    for (const Node& child : *body) ForEachNode(child, visit);
  }
}

void EditEachNode(Node& node, absl::FunctionRef<void(Node&)> edit) {
  edit(node);
  for (Body* body : BodiesOf(node)) {
    for (Node& child : *body) EditEachNode(child, edit);
  }
}

void ForEachMemlet(const Node& node,
                   absl::FunctionRef<void(const Memlet&, Access)> visit) {
  ForEachNode(node, [&](const Node& inner) {
    if (const Scalar* root = ScalarOf(inner)) {
      for (const Scalar& part : PostOrder(*root)) {
        if (part.op() == ScalarOp::kRead) visit(part.memlet(), Access::kRead);
      }
    }
    VisitStoredMemlets(inner, visit);
  });
}

void EditEachMemlet(Node& node, absl::FunctionRef<void(Memlet&, Access)> edit) {
  EditEachNode(node, [&](Node& inner) {
    if (Scalar* root = ScalarOf(inner)) {
      *root = Rewrite(*root, [&](const Scalar& part) {
        if (part.op() != ScalarOp::kRead) return part;
        Memlet memlet = part.memlet();
        edit(memlet, Access::kRead);
        if (memlet == part.memlet()) return part;
        return Scalar::Read(std::move(memlet), part.dtype());
      });
    }
    VisitStoredMemlets(inner, edit);
  });
}

std::vector<ContainerId> ContainersOf(const Node& node) {
  return Containers(node, std::nullopt);
}

std::vector<ContainerId> ContainersOf(const Node& node, Access access) {
  return Containers(node, access);
}

bool OnlyPrefetches(const Node& node) {
  int64_t prefetches = 0;
  int64_t accesses = 0;
  ForEachNode(node, [&](const Node& inner) {
    prefetches += inner.As<Prefetch>() != nullptr;
  });
  ForEachMemlet(node, [&](const Memlet&, Access) { ++accesses; });
  return prefetches > 0 && prefetches == accesses;
}

std::vector<Symbol> FreeSymbols(const Node& node) {
  SymbolSet symbols;
  for (const Body* body : BodiesOf(node)) {
    SymbolSet used;
    for (const Node& child : std::views::reverse(*body)) {
      if (const auto* let = child.As<Let>()) used.Remove(let->symbol);
      for (const Symbol& symbol : FreeSymbols(child)) used.Add(symbol);
    }
    for (const Symbol& symbol : used.Sorted()) symbols.Add(symbol);
  }
  if (const auto* let = node.As<Let>())
    symbols.Add(Indices{let->least, let->most});
  if (const Scalar* root = ScalarOf(node)) symbols.Add(*root);
  if (const auto* tasklet = node.As<Tasklet>()) symbols.Add(tasklet->output);
  if (const auto* prefetch = node.As<Prefetch>()) {
    symbols.Add(prefetch->from);
    symbols.Add(Indices{prefetch->ahead});
  }
  if (const auto* sync = node.As<Sync>()) symbols.Add(Indices{sync->value});
  if (const auto* call = node.As<LibraryNode>()) symbols.Add(*call);
  if (const auto* loop = node.As<Loop>()) {
    symbols.Add(Indices{loop->begin, loop->end});
    symbols.Remove(loop->iterator);
  }
  if (const auto* map = node.As<Map>()) {
    for (const Dimension& dimension : map->dimensions) {
      symbols.Add(Indices{dimension.begin, dimension.end});
    }
    for (const Dimension& dimension : map->dimensions) {
      symbols.Remove(dimension.iterator);
    }
  }
  return symbols.Sorted();
}

Tasklet Substitute(const Tasklet& tasklet, const Bindings& bindings) {
  return {Substitute(tasklet.output, bindings),
          Substitute(tasklet.value, bindings)};
}

}  // namespace polyloom
