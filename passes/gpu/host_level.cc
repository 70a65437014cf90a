#include "passes/gpu/host_level.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// One thread runs about this many points in the time of a launch.
constexpr int64_t kPointsWorthALaunch = 32;

// `outer` is the most points that the maps around `node` can have.
bool MayLaunch(const Node& node, Interval outer) {
  if (IsKernel(node) || node.As<LibraryNode>() != nullptr) return true;
  if (const Map* map = node.As<Map>()) {
    outer = outer * CountOf(map->dimensions).Bounds();
    if (outer.max >= kPointsWorthALaunch) return true;
  }
  return std::ranges::any_of(BodiesOf(node), [&](const Body* body) {
    return std::ranges::any_of(
        *body, [&](const Node& inner) { return MayLaunch(inner, outer); });
  });
}

void RewriteFrom(Body& body, absl::FunctionRef<void(Body&)> rewrite,
                 double launches, const Remarks& remarks) {
  const size_t mark = remarks.Mark();
  rewrite(body);
  for (Remark& remark : remarks.TakeSince(mark)) {
    if (remark.topic == Topic::kParallel && launches > 1) {
      remark.text =
          Say(remark.text, ", in each of ", About(launches), " launches");
    }
    remarks.Add(std::move(remark));
  }
  for (Node& node : body) {
    if (!RunsOnHost(node)) continue;
    const Loop* loop = node.As<Loop>();
    const int64_t steps =
        loop ? Typical(CeilDiv(loop->end - loop->begin, loop->step)) : 1;
    for (Body* inner : BodiesOf(node)) {
      RewriteFrom(*inner, rewrite, launches * static_cast<double>(steps),
                  remarks);
    }
  }
}

std::string AsIdentifier(std::string name) {
  std::erase_if(name,
                [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
  return !name.empty() && absl::ascii_isalpha(name.front()) ? name : "i" + name;
}

// The names that are visible at some place, and the old ones that they replace.
struct Scope {
  absl::flat_hash_set<std::string> taken;
  Bindings renamed;

  void Declare(Symbol& symbol) {
    std::string name = AsIdentifier(symbol.name);
    while (!taken.insert(name).second) name += '_';
    if (name == symbol.name) return;
    const std::string old = std::exchange(symbol.name, std::move(name));
    renamed[old] = symbol;
  }
};

void Name(Body& body, Scope scope) {
  for (Node& node : body) {
    Map* map = node.As<Map>();
    if (map == nullptr && !scope.renamed.empty()) {
      SubstituteInHeading(node, scope.renamed);
    }
    if (auto* let = node.As<Let>()) scope.Declare(let->symbol);
    if (BodiesOf(node).empty()) continue;
    Scope inside = scope;
    if (auto* loop = node.As<Loop>()) inside.Declare(loop->iterator);
    if (map != nullptr) {
      for (Dimension& dimension : map->dimensions) {
        dimension.begin = Substitute(dimension.begin, inside.renamed);
        dimension.end = Substitute(dimension.end, inside.renamed);
        inside.Declare(dimension.iterator);
      }
    }
    for (Body* inner : BodiesOf(node)) Name(*inner, inside);
  }
}

}  // namespace

bool RunsOnHost(const Node& node) {
  return node.As<Map>() == nullptr && !BodiesOf(node).empty() &&
         MayLaunch(node, {1, 1});
}

void RewriteHostBodies(Sdfg& sdfg, absl::FunctionRef<void(Body&)> rewrite,
                       const Remarks& remarks) {
  RewriteFrom(sdfg.body, rewrite, 1, remarks);
  NameIterators(sdfg);
  sdfg.RemoveUnusedContainers();
}

void NameIterators(Sdfg& sdfg) {
  Scope scope;
  for (const Symbol& symbol : sdfg.symbols) scope.taken.insert(symbol.name);
  Name(sdfg.body, std::move(scope));
}

bool CanSizeTemporary(const Sdfg& sdfg, const Dimensions& box) {
  return std::ranges::all_of(
      SymbolsOf(CountOf(box)), [&](const Symbol& symbol) {
        return std::ranges::count(sdfg.symbols, symbol) > 0;
      });
}

}  // namespace polyloom::gpu
