#include "passes/polyhedral/footprint.h"

#include <algorithm>

#include "isl/map.h"
#include "passes/analysis/bounds.h"
#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {
namespace {

// Whether a part of `memlet` that isl does not see uses `dimension`.
bool HidesUseOf(const Nest& nest, const Memlet& memlet,
                const Dimension& dimension) {
  const auto hides = [&](const SymInt& value) {
    return Uses(value, dimension.iterator.name) &&
           !IsQuasiAffine(value, nest.dimensions);
  };
  return std::ranges::any_of(memlet.subscripts, hides) ||
         std::ranges::any_of(memlet.predicate.conditions(), hides);
}

}  // namespace

Dimensions ReusedAlong(const Nest& nest, const Memlet& memlet) {
  const auto find = [&](IslContext& isl) -> absl::StatusOr<Dimensions> {
    const isl::set points = isl.Points("points", nest.dimensions, nest.guard);
    const isl::map footprint = AccessRelation(isl, nest, points, memlet);
    Dimensions reused;
    for (unsigned i = 0; i < nest.dimensions.size(); ++i) {
      const isl::map of_whole_line =
          isl::manage(isl_map_eliminate(footprint.copy(), isl_dim_in, i, 1))
              .intersect_domain(points);
      if (of_whole_line.is_subset(footprint) &&
          !HidesUseOf(nest, memlet, nest.dimensions[i])) {
        reused.push_back(nest.dimensions[i]);
      }
    }
    return reused;
  };
  return WithIsl(find).value_or(Dimensions{});
}

}  // namespace polyloom
