#include "passes/gpu/box_maps.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/gpu/band.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "passes/gpu/touches.h"
#include "passes/polyhedral/satisfiable.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

constexpr int64_t kShortExtent = 32;

// Within a block of steps an extent is short, which the ranges of its symbols
// do not show. The later stages go by those ranges.
void ShowShortExtents(const Facts& facts, Nest& nest) {
  if (facts.conditions.empty()) return;
  Solver solver;
  for (Dimension& dimension : nest.dimensions) {
    if (dimension.end.Bounds().max <= kShortExtent) continue;
    std::vector<SymInt> is_long = facts.conditions;
    is_long.push_back(dimension.end - kShortExtent - 1);
    if (solver.MayHold({}, is_long)) continue;
    const Symbol old = dimension.iterator;
    dimension = MakeDimension(old.name, Min(dimension.end, kShortExtent));
    nest.tasklet = Substitute(nest.tasklet, {{old.name, dimension.iterator}});
  }
}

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

void AppendBoxed(Sdfg& sdfg, const Facts& facts, Body nodes, Body& body) {
  for (Node& node : nodes) {
    if (IsMereScope(node)) {
      Map& scope = *node.As<Map>();
      for (const ContainerId id : scope.locals)
        sdfg[id].role = Role::kTemporary;
      AppendBoxed(sdfg, facts, std::move(scope.body), body);
      continue;
    }
    std::optional<Nest> nest = RunsOnHost(node) ? std::nullopt : Boxed(node);
    if (nest) {
      SpellOutSingleUpdate(sdfg, *nest);
      ShowShortExtents(facts, *nest);
    }
    body.push_back(nest ? NestNode(*nest) : std::move(node));
  }
}

}  // namespace

void BoxMaps(Sdfg& sdfg) {
  absl::flat_hash_map<const Body*, Facts> known;
  RewriteHostBodies(sdfg, [&](Body& body) {
    const Facts facts = known[&body];
    AppendBoxed(sdfg, facts, std::exchange(body, {}), body);
    for (Node& node : body) {
      for (const Body* inner : BodiesOf(node)) {
        known[inner] = facts.Inside(node, *inner);
      }
    }
  });
}

}  // namespace polyloom::gpu
