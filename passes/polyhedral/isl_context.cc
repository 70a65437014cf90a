#include "passes/polyhedral/isl_context.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "isl/aff.h"
#include "isl/ast_build.h"
#include "isl/constraint.h"
#include "isl/options.h"
#include "isl/schedule.h"
#include "isl/set.h"
#include "isl/val.h"
#include "passes/analysis/bounds.h"

namespace polyloom {
namespace {

// The limits of a C type prove nothing about a loop, and would take isl's
// arithmetic out of machine words.
constexpr int64_t kFarthestBound = int64_t{1} << 24;

isl::pw_aff Constant(const isl::space& space, int64_t value) {
  return space.zero_aff_on_domain().add_constant(value);
}

isl::pw_aff Variable(const isl::space& space, int64_t position) {
  return space.identity_multi_aff_on_domain().at(static_cast<int>(position));
}

}  // namespace

IslContext::IslContext()
    : context_(isl_ctx_alloc(), isl_ctx_free),
      aborter_(CancellationToken(), [this] { isl_ctx_abort(context_.get()); }) {
  isl_options_set_on_error(context_.get(), ISL_ON_ERROR_CONTINUE);
  RenewQuota();
  // Larger skews and shifts make no useful tiles, and are slow to rule out.
  isl_options_set_schedule_max_coefficient(context_.get(), 4);
  isl_options_set_schedule_max_constant_term(context_.get(), 20);
  isl_options_set_schedule_treat_coalescing(context_.get(), 0);
  // Statements that share an iteration stay in one loop.
  isl_options_set_ast_build_group_coscheduled(context_.get(), 1);
}

void IslContext::RenewQuota(uint64_t operations) {
  ThrowIfCancelled();
  isl_ctx_set_max_operations(context_.get(), operations);
  isl_ctx_reset_operations(context_.get());
}

isl::id IslContext::Id(const std::string& name) const {
  return isl::manage(isl_id_alloc(context_.get(), name.c_str(), nullptr));
}

isl::set IslContext::Points(const std::string& name,
                            const Dimensions& dimensions,
                            const Predicate& guard) {
  const isl::space space =
      isl::space::unit(get()).add_named_tuple(Id(name), dimensions.size());
  isl::set points = space.universe_set();
  for (int64_t i = 0; i < std::ssize(dimensions); ++i) {
    const isl::pw_aff iterator = Variable(space, i);
    points = points
                 .intersect(iterator.ge_set(
                     AffineFunction(dimensions[i].begin, space, dimensions)))
                 .intersect(iterator.lt_set(
                     AffineFunction(dimensions[i].end, space, dimensions)));
  }
  for (const SymInt& condition : guard.conditions()) {
    points = points.intersect(AffineFunction(condition, space, dimensions)
                                  .ge_set(Constant(space, 0)));
  }
  return points.intersect_params(ParameterRanges()).coalesce();
}

isl::pw_aff IslContext::AffineFunction(const SymInt& value,
                                       const isl::space& space,
                                       const Dimensions& dimensions) {
  const std::optional<isl::pw_aff> function =
      Function(value, space, dimensions);
  if (!function) {
    isl::exception::throw_invalid("a bound is not affine", __FILE__, __LINE__);
  }
  return *function;
}

std::optional<isl::pw_aff> IslContext::Function(const Atom& atom,
                                                const isl::space& space,
                                                const Dimensions& dimensions) {
  if (atom.kind == Atom::Kind::kSymbol) {
    const auto found =
        std::ranges::find(dimensions, atom.symbol, &Dimension::iterator);
    if (found == dimensions.end()) return std::nullopt;
    return Variable(space, found - dimensions.begin());
  }
  const std::optional<isl::pw_aff> a = Function(atom.lhs, space, dimensions);
  const std::optional<isl::pw_aff> b = Function(atom.rhs, space, dimensions);
  if (!a || !b) return std::nullopt;
  switch (atom.kind) {
    case Atom::Kind::kFloorDiv:
      return a->scale_down(atom.rhs.constant_term()).floor();
    case Atom::Kind::kMod:
      return a->mod(atom.rhs.constant_term());
    case Atom::Kind::kMin:
      return a->min(*b);
    default:
      return a->max(*b);
  }
}

std::optional<isl::pw_aff> IslContext::Function(const SymInt& value,
                                                const isl::space& space,
                                                const Dimensions& dimensions) {
  if (!value.valid()) return std::nullopt;
  isl::pw_aff sum = Constant(space, value.constant_term());
  for (const Term& term : value.terms()) {
    std::optional<isl::pw_aff> part;
    if (IsAffineOperation(term)) {
      part = Function(*term.factors.front(), space, dimensions);
    }
    if (!part) {
      const SymInt product = ProductOf(term);
      if (UsesAny(product, dimensions)) return std::nullopt;
      // The brackets keep it apart from the names of generated iterators.
      const std::string name = absl::StrCat("[", product, "]");
      parameters_[name] = product;
      part = isl::pw_aff::param_on_domain(space.universe_set(), Id(name));
    }
    sum = sum.add(part->scale(term.coefficient));
  }
  return sum;
}

isl::set IslContext::Restrict(isl::set points, const Predicate& predicate,
                              const Dimensions& dimensions, bool* exact) {
  const isl::space space = points.space();
  for (const SymInt& condition : predicate.conditions()) {
    if (const auto function = Function(condition, space, dimensions)) {
      points = points.intersect(function->ge_set(Constant(space, 0)));
    } else if (exact != nullptr) {
      *exact = false;
    }
  }
  return points;
}

isl::set IslContext::ParameterRanges() const {
  isl::set ranges = isl::space::unit(get()).universe_set();
  for (const auto& [name, value] : parameters_) {
    const isl::pw_aff parameter =
        isl::pw_aff::param_on_domain(ranges, Id(name));
    const auto [min, max] = value.Bounds();
    if (min > -kFarthestBound) {
      ranges =
          ranges.intersect(parameter.ge_set(Constant(ranges.space(), min)));
    }
    if (max < kFarthestBound) {
      ranges =
          ranges.intersect(parameter.le_set(Constant(ranges.space(), max)));
    }
  }
  return ranges;
}

SymInt IslContext::Expression(const isl::aff& function,
                              const Dimensions& dimensions) const {
  const isl::val denominator =
      isl::manage(isl_aff_get_denominator_val(function.get()));
  const isl::aff numerator = function.scale(denominator);
  SymInt sum = ToInt(numerator.constant_val());
  for (const isl_dim_type kind : {isl_dim_in, isl_dim_param, isl_dim_div}) {
    for (int i = 0; i < isl_aff_dim(numerator.get(), kind); ++i) {
      const int64_t coefficient = ToInt(
          isl::manage(isl_aff_get_coefficient_val(numerator.get(), kind, i)));
      if (coefficient == 0) continue;
      SymInt variable;
      if (kind == isl_dim_in) {
        variable = dimensions[i].iterator;
      } else if (kind == isl_dim_param) {
        variable = Parameter(isl_aff_get_dim_name(numerator.get(), kind, i));
      } else {
        variable = Expression(isl::manage(isl_aff_get_div(numerator.get(), i)),
                              dimensions);
      }
      sum = sum + variable * coefficient;
    }
  }
  return FloorDiv(sum, ToInt(denominator));
}

std::vector<Predicate> IslContext::Predicates(
    const isl::set& points, const Dimensions& dimensions) const {
  std::vector<Predicate> predicates;
  const isl::set disjoint = isl::manage(
      isl_set_make_disjoint(isl_set_compute_divs(points.coalesce().release())));
  disjoint.foreach_basic_set([&](const isl::basic_set& part) {
    if (part.is_empty()) return;
    const isl::basic_set lean =
        isl::manage(isl_basic_set_remove_redundancies(part.copy()));
    const std::unique_ptr<isl_constraint_list,
                          decltype(&isl_constraint_list_free)>
        list(isl_basic_set_get_constraint_list(lean.get()),
             isl_constraint_list_free);
    if (list == nullptr) isl::exception::throw_last_error(get());
    std::vector<SymInt> conditions;
    for (int i = 0; i < isl_constraint_list_size(list.get()); ++i) {
      isl_constraint* constraint = isl_constraint_list_get_at(list.get(), i);
      const bool is_equality =
          isl_constraint_is_equality(constraint) == isl_bool_true;
      isl_aff* value = isl_constraint_get_aff(constraint);
      isl_constraint_free(constraint);
      conditions.push_back(Expression(isl::manage(value), dimensions));
      if (is_equality) conditions.push_back(-conditions.back());
    }
    predicates.emplace_back(conditions);
  });
  return predicates;
}

int64_t ToInt(const isl::val& value) {
  if (!value.is_int() || value.abs().gt(std::numeric_limits<int64_t>::max())) {
    isl::exception::throw_invalid("not a 64-bit integer", __FILE__, __LINE__);
  }
  return value.num_si();
}

}  // namespace polyloom
