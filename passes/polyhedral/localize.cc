#include "passes/polyhedral/localize.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/nest.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// For all the locals of one scope.
constexpr int64_t kStackBytes = int64_t{128} << 10;

}  // namespace

Body Localize(Sdfg& sdfg, absl::Span<const Scope> scopes, Body body) {
  if (std::ranges::any_of(body, UsesThreads)) return body;
  const SourceLocation location = body.front().location;
  Node block{Map{.body = std::move(body)}, location};
  int64_t room = kStackBytes;
  for (const Scope& scope : scopes) {
    const Container& whole = sdfg[scope.container];
    std::vector<int> axes = whole.Order();
    std::erase_if(axes, [&](int axis) { return !scope.varies[axis]; });
    Container local{.name = whole.name + "_local",
                    .dtype = whole.dtype,
                    .role = Role::kLocal,
                    .location = whole.location};
    for (const int axis : axes) {
      local.shape.emplace_back(whole.shape[axis].Bounds().max);
    }
    const std::optional<int64_t> bytes = local.ByteCount().AsConstant();
    if (!bytes || *bytes > room) continue;
    room -= *bytes;

    const ContainerId id = sdfg.Add(std::move(local));
    block.As<Map>()->locals.push_back(id);
    EditEachMemlet(block, [&](Memlet& memlet, Access) {
      if (memlet.container != scope.container) return;
      Indices subscripts;
      for (const int axis : axes) subscripts.push_back(memlet.subscripts[axis]);
      memlet.container = id;
      memlet.subscripts = std::move(subscripts);
    });
  }
  if (block.As<Map>()->locals.empty()) return std::move(block.As<Map>()->body);
  return {std::move(block)};
}

}  // namespace polyloom
