#include "passes/analysis/bounds.h"

#include <algorithm>
#include <cstdint>
#include <ranges>

namespace polyloom {
namespace {

using Kind = Atom::Kind;

SymInt Extreme(const SymInt& value, const Dimension& dimension, bool upper);

SymInt Extreme(const Atom& atom, const Dimension& dimension, bool upper) {
  if (atom.kind == Kind::kSymbol) {
    return upper ? dimension.end - 1 : dimension.begin;
  }
  if (atom.kind == Kind::kMod) return upper ? atom.rhs - 1 : 0;
  // The others never fall when an operand grows.
  return Apply(atom.kind, Extreme(atom.lhs, dimension, upper),
               Extreme(atom.rhs, dimension, upper));
}

SymInt Extreme(const SymInt& value, const Dimension& dimension, bool upper) {
  SymInt bound = value.constant_term();
  for (const Term& term : value.terms()) {
    SymInt product = ProductOf(term);
    if (Uses(product, dimension.iterator.name)) {
      product = Extreme(*term.factors.front(), dimension,
                        upper == (term.coefficient > 0));
    }
    bound = bound + product * term.coefficient;
  }
  return bound;
}

SymInt Bound(SymInt value, absl::Span<const Dimension> dimensions, bool upper) {
  for (const Dimension& dimension : std::views::reverse(dimensions)) {
    value = Extreme(value, dimension, upper);
  }
  return value;
}

}  // namespace

SymInt ProductOf(const Term& term) {
  SymInt product = 1;
  for (const auto& atom : term.factors) {
    product = product * (atom->kind == Kind::kSymbol
                             ? SymInt(atom->symbol)
                             : Apply(atom->kind, atom->lhs, atom->rhs));
  }
  return product;
}

bool IsAffineOperation(const Term& term) {
  const Atom& atom = *term.factors.front();
  const bool divides = atom.kind == Kind::kFloorDiv || atom.kind == Kind::kMod;
  return term.factors.size() == 1 && (!divides || atom.rhs.AsConstant() > 0);
}

bool UsesAny(const SymInt& value, absl::Span<const Dimension> dimensions) {
  return std::ranges::any_of(dimensions, [&](const Dimension& dimension) {
    return Uses(value, dimension.iterator.name);
  });
}

bool IsQuasiAffine(const SymInt& value,
                   absl::Span<const Dimension> dimensions) {
  return value.valid() &&
         std::ranges::all_of(value.terms(), [&](const Term& term) {
           const Atom& atom = *term.factors.front();
           return !UsesAny(ProductOf(term), dimensions) ||
                  (IsAffineOperation(term) &&
                   IsQuasiAffine(atom.lhs, dimensions) &&
                   IsQuasiAffine(atom.rhs, dimensions));
         });
}

SymInt LowerBound(const SymInt& value, absl::Span<const Dimension> dimensions) {
  return Bound(value, dimensions, /*upper=*/false);
}

SymInt UpperBound(const SymInt& value, absl::Span<const Dimension> dimensions) {
  return Bound(value, dimensions, /*upper=*/true);
}

int64_t TypicalSpan(const SymInt& value,
                    absl::Span<const Dimension> dimensions) {
  return std::max<int64_t>(1, Typical(UpperBound(value, dimensions) -
                                      LowerBound(value, dimensions) + 1));
}

}  // namespace polyloom
