#include "passes/gpu/box_maps.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "passes/gpu/band.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

std::optional<Nest> Boxed(const Node& node) {
  const Band band = BandOf(node);
  const auto has_box = [&](const Dimension& dimension) {
    return HasBox(band.dimensions, dimension);
  };
  if (!band.locals.empty() || band.body.size() != 1 ||
      band.body[0].As<Tasklet>() == nullptr ||
      !std::ranges::all_of(band.dimensions, has_box)) {
    return std::nullopt;
  }
  Box box = BoxAround(band.dimensions, band.dimensions);
  Predicate guard = box.guard && Substitute(band.guard, box.iterators);
  std::erase_if(box.dimensions, [&](const Dimension& dimension) {
    const bool is_trivial = dimension.end.Bounds().max < 2;
    if (is_trivial) guard = guard && Less(0, dimension.end);
    return is_trivial;
  });
  const Tasklet tasklet =
      Substitute(*band.body[0].As<Tasklet>(), box.iterators);
  Nest nest{box.dimensions, Restricted(tasklet, guard), band.body[0].location};
  // The maps' schedules may know of independence that subscripts do not show.
  if (guard.never() || !HasDistinctResults(nest)) return std::nullopt;
  return nest;
}

// An update with one term for each result is pointwise, and may be an epilogue.
void SpellOutSingleUpdate(const Sdfg& sdfg, Nest& nest) {
  auto& [output, value] = nest.tasklet;
  if (!nest.IsReduction() || !nest.Reduced().empty() ||
      sdfg[output.container].role == Role::kFault) {
    return;
  }
  value = Scalar::Apply(OpOf(*output.reduction, value.dtype()),
                        {ReadOf(sdfg, output), value});
  output.reduction.reset();
}

// Whether `node` only gives locals to nodes that could be kernels.
bool IsMereScope(const Node& node) {
  const Map* map = node.As<Map>();
  const auto is_let = [](const Node& inner) { return inner.As<Let>(); };
  const auto may_launch = [](const Node& inner) {
    return inner.As<Map>() != nullptr || RunsOnHost(inner);
  };
  return map != nullptr && map->dimensions.empty() &&
         std::ranges::none_of(map->body, is_let) &&
         std::ranges::any_of(map->body, may_launch);
}

void AppendBoxed(Sdfg& sdfg, Body nodes, Body& body) {
  for (Node& node : nodes) {
    if (IsMereScope(node)) {
      Map& scope = *node.As<Map>();
      for (const ContainerId id : scope.locals)
        sdfg[id].role = Role::kTemporary;
      AppendBoxed(sdfg, std::move(scope.body), body);
      continue;
    }
    std::optional<Nest> nest = RunsOnHost(node) ? std::nullopt : Boxed(node);
    if (nest) SpellOutSingleUpdate(sdfg, *nest);
    body.push_back(nest ? NestNode(*nest) : std::move(node));
  }
}

}  // namespace

void BoxMaps(Sdfg& sdfg) {
  RewriteHostBodies(sdfg, [&](Body& body) {
    AppendBoxed(sdfg, std::exchange(body, {}), body);
  });
}

}  // namespace polyloom::gpu
