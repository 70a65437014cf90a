#include "passes/polyhedral/compute_at.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isl/set.h"
#include "passes/analysis/bounds.h"
#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {
namespace {

// Narrows `dimensions` to a box around `points`. Returns a condition that holds
// wherever there are any.
Predicate Narrow(const IslContext& isl, const isl::set& points,
                 Dimensions& dimensions) {
  const isl::set hull = isl::manage(isl_set_from_basic_set(
      isl_set_simple_hull(isl_set_remove_divs(points.coalesce().release()))));
  const std::vector<Predicate> parts = isl.Predicates(hull, dimensions);
  if (parts.empty()) return Less(0, 0);
  for (Dimension& dimension : dimensions) {
    // A predicate leaves out the bounds that the iterator's range implies.
    std::optional<SymInt> end;
    if (dimension.end.AsConstant()) end = dimension.end;
    for (const SymInt& condition : parts.front().conditions()) {
      const int64_t slope =
          Coefficient(condition, dimension.iterator.name).value_or(0);
      const SymInt rest = condition - slope * dimension.iterator;
      if (slope == 0 || UsesAny(rest, dimensions)) continue;
      if (slope > 0) {
        dimension.begin = Max(dimension.begin, CeilDiv(-rest, slope));
      } else {
        const SymInt bound = FloorDiv(rest, -slope) + 1;
        end = Min(end.value_or(bound), bound);
      }
    }
    dimension.end = end.value_or(dimension.end);
  }
  std::vector<SymInt> guard;
  for (const SymInt& condition : parts.front().conditions()) {
    if (!UsesAny(condition, dimensions)) guard.push_back(condition);
  }
  return Predicate(guard);
}

}  // namespace

absl::StatusOr<ProducerTile> ComputeAt(const Sdfg& sdfg,
                                       absl::Span<const Nest> producers,
                                       const Nest& consumer) {
  return WithIsl([&](IslContext& isl) -> absl::StatusOr<ProducerTile> {
    bool exact = true;
    const auto access = [&](const Nest& nest, const Memlet& memlet) {
      return AccessRelation(isl, nest,
                            isl.Points("points", nest.dimensions, nest.guard),
                            memlet, &exact);
    };
    const ContainerId id = producers.front().tasklet.output.container;
    ProducerTile tile;
    for (const SymInt& size : sdfg[id].shape) {
      tile.elements.push_back(
          MakeDimension(absl::StrCat("#", tile.elements.size()), size));
    }
    const auto box = [&](const Predicate& guard) {
      return isl::manage(isl_set_reset_tuple_id(
          isl.Points("elements", tile.elements, guard).release()));
    };
    const isl::set all = box({});
    isl::set needed = isl::set::empty(all.space());
    for (const Memlet& read : consumer.Reads()) {
      if (read.container != id) continue;
      needed = needed.unite(access(consumer, read).range().intersect(all));
    }
    needed = box(Narrow(isl, needed, tile.elements));

    exact = true;
    for (Nest producer : producers) {
      const Memlet& output = producer.tasklet.output;
      const isl::map whole = access(producer, output);
      const isl::set points = whole.intersect_range(needed).domain();
      producer.guard = Narrow(isl, points, producer.dimensions);
      const isl::map written = access(producer, output);
      if (!exact || !written.is_subset(whole) ||
          !written.intersect_params(needed.params())
               .range()
               .is_subset(needed)) {
        return Unsupported("no box of its points writes a tile of ",
                           sdfg[id].name);
      }
      tile.producers.push_back(producer);
    }
    return tile;
  });
}

}  // namespace polyloom
