#include "passes/polyhedral/dependences.h"

#include <cstddef>
#include <iterator>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "isl/map.h"

namespace polyloom {
namespace {

struct Touch {
  size_t nest;
  ContainerId container;
  bool writes;
  std::optional<Combiner> reduction;
  isl::map elements;
};

// The positions of a quotient and a remainder, and their divisor.
using Joints = std::vector<std::tuple<size_t, size_t, SymInt>>;

bool DividesByASymbol(const SymInt& value) {
  return std::ranges::any_of(value.terms(), [](const Term& term) {
    const Atom& atom = *term.factors.front();
    return (atom.kind == Atom::Kind::kFloorDiv ||
            atom.kind == Atom::Kind::kMod) &&
           (!atom.rhs.AsConstant() || DividesByASymbol(atom.lhs));
  });
}

// Turns each pair of subscripts x // n and x % n that isl cannot see into, into
// 0 and x. Memlets with equal joints still meet exactly where they did.
Joints Rejoin(Memlet& memlet) {
  Indices& subscripts = memlet.subscripts;
  Joints joints;
  for (size_t i = 0; i < subscripts.size(); ++i) {
    if (!DividesByASymbol(subscripts[i])) continue;
    const Atom atom = *subscripts[i].terms().front().factors.front();
    if (atom.kind != Atom::Kind::kMod || atom.rhs.Bounds().min < 1 ||
        subscripts[i] != Mod(atom.lhs, atom.rhs)) {
      continue;
    }
    const auto quotient =
        std::ranges::find(subscripts, FloorDiv(atom.lhs, atom.rhs));
    if (quotient == subscripts.end() || *quotient == 0) continue;
    joints.emplace_back(quotient - subscripts.begin(), i, atom.rhs);
    *quotient = 0;
    subscripts[i] = atom.lhs;
    std::ranges::copy(Rejoin(memlet), std::back_inserter(joints));
    break;
  }
  return joints;
}

// The accesses to the containers that some nest writes, in order of nests.
std::vector<Touch> CollectTouches(IslContext& isl, absl::Span<const Nest> nests,
                                  absl::Span<const isl::set> domains) {
  // For each of them, the joints that all its memlets have.
  absl::flat_hash_map<ContainerId, std::optional<Joints>> written;
  for (const Nest& nest : nests) {
    Memlet output = nest.tasklet.output;
    written[output.container] = Rejoin(output);
  }
  for (const Nest& nest : nests) {
    for (Memlet memlet : nest.Memlets()) {
      const auto found = written.find(memlet.container);
      if (found != written.end() && found->second != Rejoin(memlet)) {
        found->second.reset();
      }
    }
  }
  std::vector<Touch> touches;
  for (size_t i = 0; i < nests.size(); ++i) {
    const auto add = [&](Memlet memlet, bool writes) {
      if (!written.contains(memlet.container)) return;
      if (written[memlet.container]) Rejoin(memlet);
      touches.push_back({i, memlet.container, writes, memlet.reduction,
                         AccessRelation(isl, nests[i], domains[i], memlet)});
    };
    for (const Memlet& read : nests[i].Reads()) add(read, false);
    add(nests[i].tasklet.output, true);
  }
  return touches;
}

// The pairs of a point of nest `a` and a later one of nest `b`.
isl::map RunsBefore(absl::Span<const Nest> nests,
                    absl::Span<const isl::set> domains, size_t a, size_t b) {
  const auto common = static_cast<unsigned>(
      a == b ? nests[a].dimensions.size() : CommonLoops(nests[a], nests[b]));
  isl_space* pairs = isl_space_map_from_domain_and_range(
      domains[a].space().drop_all_params().release(),
      domains[b].space().drop_all_params().release());
  return isl::manage(a < b ? isl_map_lex_le_first(pairs, common)
                           : isl_map_lex_lt_first(pairs, common));
}

}  // namespace

std::vector<isl::set> Domains(IslContext& isl, absl::Span<const Nest> nests) {
  std::vector<isl::set> domains;
  for (const Nest& nest : nests) {
    domains.push_back(isl.Points(absl::StrCat("nest", domains.size()),
                                 nest.dimensions, nest.guard));
  }
  return domains;
}

isl::map AccessRelation(IslContext& isl, const Nest& nest,
                        const isl::set& points, const Memlet& memlet,
                        bool* exact) {
  Predicate mask = memlet.predicate;
  if (nest.condition && nest.condition->op() == ScalarOp::kHolds) {
    mask = mask && nest.condition->predicate();
  }
  const isl::set active = isl.Restrict(points, mask, nest.dimensions, exact);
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
                                        absl::Span<const isl::set> domains,
                                        Promise promise) {
  const std::vector<Touch> touches = CollectTouches(isl, nests, domains);
  std::vector<Dependence> dependences;
  for (const Touch& first : touches) {
    for (const Touch& second : touches) {
      const bool may_come_first =
          first.nest <= second.nest ||
          CommonLoops(nests[first.nest], nests[second.nest]) > 0;
      const bool is_ruled_out = promise == Promise::kOfMaps &&
                                first.nest == second.nest &&
                                !(first.reduction && second.reduction);
      if (!may_come_first || is_ruled_out ||
          first.container != second.container ||
          (!first.writes && !second.writes)) {
        continue;
      }
      const isl::map pairs =
          first.elements.apply_range(second.elements.reverse())
              .intersect(RunsBefore(nests, domains, first.nest, second.nest));
      if (pairs.is_empty()) continue;
      dependences.push_back(
          {first.nest, second.nest, first.container,
           first.reduction && first.reduction == second.reduction,
           IsFloat(nests[first.nest].tasklet.value.dtype()), pairs.coalesce()});
    }
  }
  return dependences;
}

std::vector<Dependence> BetweenParts(const std::vector<Dependence>& dependences,
                                     const std::vector<Part>& parts) {
  std::vector<Dependence> result;
  for (const Dependence& whole : dependences) {
    for (size_t source = 0; source < parts.size(); ++source) {
      if (parts[source].whole != whole.source) continue;
      const isl::map leaving =
          whole.pairs.intersect_domain(parts[source].points);
      for (size_t sink = 0; sink < parts.size(); ++sink) {
        if (parts[sink].whole != whole.sink) continue;
        Dependence part = whole;
        part.source = source;
        part.sink = sink;
        part.pairs = leaving.intersect_range(parts[sink].points);
        if (!part.pairs.is_empty()) result.push_back(std::move(part));
      }
    }
  }
  return result;
}

bool KeepsEqual(const isl::map& pairs, size_t from, size_t to) {
  return pairs.is_subset(isl::manage(
      isl_map_equate(pairs.copy(), isl_dim_in, static_cast<int>(from),
                     isl_dim_out, static_cast<int>(to))));
}

}  // namespace polyloom
