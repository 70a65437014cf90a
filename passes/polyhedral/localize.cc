#include "passes/polyhedral/localize.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// For all the locals of one scope, beside those that were meant to be local.
constexpr int64_t kLocalBytes = int64_t{128} << 10;

// The entries of `all` for the dimensions that vary, in memory order.
std::vector<SymInt> Varying(const Sdfg& sdfg, const Scope& scope,
                            const std::vector<SymInt>& all) {
  std::vector<SymInt> varying;
  for (const int axis : sdfg[scope.container].Order()) {
    if (scope.varies[axis]) varying.push_back(all[axis]);
  }
  return varying;
}

void Redirect(const Sdfg& sdfg, const Scope& scope, ContainerId smaller,
              Body& body, absl::Span<const Dimension> slots = {}) {
  for (Node& node : body) {
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      if (memlet.container != scope.container) return;
      memlet.container = smaller;
      memlet.subscripts = Varying(sdfg, scope, memlet.subscripts);
      for (const Dimension& slot : slots) {
        memlet.subscripts.emplace(memlet.subscripts.begin(), slot.iterator);
      }
    });
  }
}

}  // namespace

std::vector<Scope> Localize(Sdfg& sdfg, absl::Span<const Scope> scopes,
                            Body& body) {
  if (std::ranges::any_of(body, UsesThreads)) {
    return {scopes.begin(), scopes.end()};
  }
  int64_t room = kLocalBytes;
  std::vector<ContainerId> locals;
  std::vector<Scope> left;
  for (const Scope& scope : scopes) {
    Shape shape = Varying(sdfg, scope, sdfg[scope.container].shape);
    for (SymInt& size : shape) size = size.Bounds().max;
    const std::optional<int64_t> bytes =
        (Product(shape) * ByteSize(sdfg[scope.container].dtype)).AsConstant();
    const bool is_meant = sdfg[scope.container].role == Role::kLocal;
    if (!bytes || (*bytes > room && !is_meant)) {
      left.push_back(scope);
      continue;
    }
    if (!is_meant) room -= *bytes;
    locals.push_back(
        AddLocal(sdfg, scope.container, "local", std::move(shape)));
    Redirect(sdfg, scope, locals.back(), body);
  }
  if (!locals.empty()) body = {MapNode({}, std::move(body), std::move(locals))};
  return left;
}

bool Shrink(Sdfg& sdfg, absl::Span<const Scope> scopes, Body& body,
            absl::Span<const Dimension> slots) {
  bool has_shrunk = false;
  for (const Scope& scope : scopes) {
    if (std::ranges::count(scope.varies, false) == 0) continue;
    Shape shape = Varying(sdfg, scope, sdfg[scope.container].shape);
    for (const Dimension& slot : slots) shape.insert(shape.begin(), slot.end);
    Redirect(sdfg, scope, AddTemporary(sdfg, scope.container, "reused", shape),
             body, slots);
    has_shrunk = true;
  }
  return has_shrunk;
}

}  // namespace polyloom
