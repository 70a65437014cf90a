#include "passes/polyhedral/dependences.h"

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "isl/map.h"

namespace polyloom {
namespace {

struct Touch {
  size_t nest;
  ContainerId container;
  bool writes;
  bool reduces;
  isl::map elements;
};

// The accesses to the containers that some nest writes, in order of nests.
std::vector<Touch> CollectTouches(IslContext& isl, absl::Span<const Nest> nests,
                                  absl::Span<const isl::set> domains) {
  absl::flat_hash_set<ContainerId> written;
  for (const Nest& nest : nests) written.insert(nest.tasklet.output.container);
  std::vector<Touch> touches;
  for (size_t i = 0; i < nests.size(); ++i) {
    const auto add = [&](const Memlet& memlet, bool writes) {
      if (!written.contains(memlet.container)) return;
      touches.push_back({i, memlet.container, writes,
                         memlet.reduction.has_value(),
                         AccessRelation(isl, nests[i], domains[i], memlet)});
    };
    for (const Memlet& read : nests[i].Reads()) add(read, false);
    add(nests[i].tasklet.output, true);
  }
  return touches;
}

}  // namespace

std::vector<isl::set> Domains(IslContext& isl, absl::Span<const Nest> nests) {
  std::vector<isl::set> domains;
  for (const Nest& nest : nests) {
    domains.push_back(
        isl.Box(absl::StrCat("nest", domains.size()), nest.dimensions));
  }
  return domains;
}

isl::map AccessRelation(IslContext& isl, const Nest& nest,
                        const isl::set& points, const Memlet& memlet,
                        bool* exact) {
  const isl::set active =
      isl.Restrict(points, memlet.predicate, nest.dimensions, exact);
  isl::map elements = isl::manage(isl_map_from_domain(active.copy()));
  for (const SymInt& subscript : memlet.subscripts) {
    const std::optional<isl::pw_aff> function =
        isl.Function(subscript, points.space(), nest.dimensions);
    if (!function && exact != nullptr) *exact = false;
    elements = isl::manage(
        function ? isl_map_flat_range_product(elements.release(),
                                              function->as_map().release())
                 : isl_map_add_dims(elements.release(), isl_dim_out, 1));
  }
  return elements;
}

std::vector<Dependence> FindDependences(IslContext& isl,
                                        absl::Span<const Nest> nests,
                                        absl::Span<const isl::set> domains) {
  const std::vector<Touch> touches = CollectTouches(isl, nests, domains);
  std::vector<Dependence> dependences;
  for (const Touch& first : touches) {
    for (const Touch& second : touches) {
      if (first.nest > second.nest || first.container != second.container ||
          (!first.writes && !second.writes)) {
        continue;
      }
      isl::map pairs = first.elements.apply_range(second.elements.reverse());
      const bool is_within_nest = first.nest == second.nest;
      if (is_within_nest) {
        pairs = pairs.intersect(
            isl::manage(isl_map_lex_lt(domains[first.nest].space().release())));
      }
      if (pairs.is_empty()) continue;
      dependences.push_back({first.nest, second.nest, first.container,
                             is_within_nest && first.reduces && second.reduces,
                             pairs});
    }
  }
  return dependences;
}

}  // namespace polyloom
