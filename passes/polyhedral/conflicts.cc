#include "passes/polyhedral/conflicts.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "isl/map.h"
#include "isl/val.h"
#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {
namespace {

using Order = isl_map* (*)(isl_map*, isl_dim_type, int, isl_dim_type, int);

// The pairs whose dimensions at `depth` are in `order`.
isl::map Where(Order order, isl::map pairs, size_t depth) {
  const auto position = static_cast<int>(depth);
  return isl::manage(
      order(pairs.release(), isl_dim_in, position, isl_dim_out, position));
}

isl::map AtTypicalValues(const IslContext& isl, isl::map pairs) {
  const isl_size count = isl_map_dim(pairs.get(), isl_dim_param);
  for (isl_size i = 0; i < count; ++i) {
    const SymInt& parameter =
        isl.Parameter(isl_map_get_dim_name(pairs.get(), isl_dim_param, i));
    pairs = isl::manage(isl_map_fix_val(
        pairs.release(), isl_dim_param, i,
        isl_val_int_from_si(isl.get().get(), Typical(parameter))));
  }
  return pairs;
}

// Those on one container, wherever their elements are.
std::vector<Conflict> Candidates(const Nest& a, const Nest& b) {
  const std::vector<Memlet> of_a = a.Memlets();
  const std::vector<Memlet> of_b = b.Memlets();
  std::vector<Conflict> candidates;
  for (const Memlet& earlier : of_a) {
    for (const Memlet& later : of_b) {
      const Conflict candidate{earlier, later, &earlier == &of_a.back(),
                               &later == &of_b.back()};
      if (earlier.container == later.container &&
          (candidate.earlier_writes || candidate.later_writes)) {
        candidates.push_back(candidate);
      }
    }
  }
  return candidates;
}

}  // namespace

absl::StatusOr<std::vector<Conflict>> FindConflicts(const Nest& a,
                                                    const Nest& b,
                                                    size_t depth) {
  std::vector<Conflict> candidates = Candidates(a, b);
  if (candidates.empty()) return candidates;
  return WithIsl([&](IslContext& isl) -> absl::StatusOr<std::vector<Conflict>> {
    const std::vector<isl::set> domains = Domains(isl, {a, b});
    std::vector<Conflict> conflicts;
    for (Conflict& conflict : candidates) {
      bool is_exact = !a.condition && !b.condition;
      const isl::map first =
          AccessRelation(isl, a, domains[0], conflict.earlier, &is_exact);
      const isl::map second =
          AccessRelation(isl, b, domains[1], conflict.later, &is_exact);
      isl::map pairs = first.apply_range(second.reverse());
      for (size_t outer = 0; outer < depth; ++outer) {
        pairs = Where(isl_map_equate, pairs, outer);
      }
      pairs = Where(isl_map_order_lt, pairs, depth);
      if (pairs.is_empty()) continue;
      conflict.is_certain = is_exact && !AtTypicalValues(isl, pairs).is_empty();
      for (size_t inner = depth + 1; inner < CommonLoops(a, b); ++inner) {
        conflict.goes_backwards |=
            !Where(isl_map_order_gt, pairs, inner).is_empty();
      }
      conflicts.push_back(std::move(conflict));
    }
    return conflicts;
  });
}

}  // namespace polyloom
