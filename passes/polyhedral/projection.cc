#include "passes/polyhedral/projection.h"

#include <vector>

#include "isl/set.h"
#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {

absl::StatusOr<Predicate> Project(const Dimensions& dimensions,
                                  const Predicate& guard,
                                  const Dimensions& dropped) {
  return WithIsl([&](IslContext& isl) -> absl::StatusOr<Predicate> {
    isl::set points = isl.Points("points", dimensions, guard);
    for (unsigned i = 0; i < dimensions.size(); ++i) {
      if (!Contains(dropped, dimensions[i])) continue;
      points =
          isl::manage(isl_set_eliminate(points.release(), isl_dim_set, i, 1));
    }
    const std::vector<Predicate> parts = isl.Predicates(points, dimensions);
    if (parts.empty()) return Predicate({-1});
    if (parts.size() > 1) return Unsupported("a projection is not convex");
    return parts.front();
  });
}

}  // namespace polyloom
