// The simplifier's rules for // and %.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "sdfg/symbolic/polynomial.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {
namespace {

using Kind = Atom::Kind;

// A value as divisor*quotient + rest.
struct Split {
  SymInt quotient;
  SymInt rest;
};

// Moves the terms that `divisor` divides, and most of the constant, into the
// quotient. Requires divisor > 0.
Split SplitByConstant(const SymInt& value, int64_t divisor) {
  Polynomial quotient;
  Polynomial rest;
  quotient.Add(FloorQuotient(value.constant_term(), divisor));
  rest.Add(FloorRemainder(value.constant_term(), divisor));
  for (const Term& term : value.terms()) {
    if (term.coefficient % divisor == 0) {
      quotient.Add(Term{term.coefficient / divisor, term.factors});
    } else {
      rest.Add(term);
    }
  }
  return {quotient.Build(), rest.Build()};
}

SymInt AsExpression(const std::shared_ptr<const Atom>& factor) {
  return Polynomial().Add(Term{1, {factor}}).Build();
}

std::optional<Term> DivideExactly(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto& factor : divisor.factors) {
    const auto found =
        std::ranges::find(term.factors, AsExpression(factor), AsExpression);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

Split SplitByExpression(const SymInt& value, const SymInt& divisor) {
  if (value == divisor) return {1, 0};
  if (divisor.terms().size() != 1 || divisor.constant_term() != 0) {
    return {0, value};
  }
  Polynomial quotient;
  Polynomial rest;
  rest.Add(value.constant_term());
  for (const Term& term : value.terms()) {
    if (std::optional<Term> part = DivideExactly(term, divisor.terms()[0])) {
      quotient.Add(*std::move(part));
    } else {
      rest.Add(term);
    }
  }
  return {quotient.Build(), rest.Build()};
}

// value // divisor, if it is the same for all values of the symbols.
std::optional<int64_t> FixedQuotient(const SymInt& value,
                                     const SymInt& divisor) {
  const Interval quotient = FloorDiv(value.Bounds(), divisor.Bounds());
  if (!quotient.bounded() || quotient.min != quotient.max) return std::nullopt;
  return quotient.min;
}

// A value as unit*high + low, with 0 <= low < unit.
struct Digits {
  int64_t unit;
  SymInt high;
  SymInt low;
};

// Looks for digits whose unit is a proper factor of `divisor`.
std::optional<Digits> FindDigits(const SymInt& value, int64_t divisor) {
  std::optional<Digits> best;
  for (const Term& term : value.terms()) {
    const int64_t unit = std::gcd(term.coefficient, divisor);
    if (unit <= (best ? best->unit : 1)) continue;
    const auto [high, low] = SplitByConstant(value, unit);
    if (const std::optional<int64_t> carry = FixedQuotient(low, unit)) {
      best = {unit, high + *carry, low - SymInt(*carry) * unit};
    }
  }
  return best;
}

// The atom of a term that is one `kind` operation by a positive constant.
const Atom* AsDivision(const Term& term, Kind kind) {
  const Atom& atom = *term.factors.front();
  const bool matches = term.factors.size() == 1 && atom.kind == kind &&
                       atom.rhs.AsConstant().value_or(0) > 0;
  return matches ? &atom : nullptr;
}

bool IsKnownMultiple(const Term& term, int64_t divisor) {
  divisor /= std::gcd(divisor, term.coefficient);
  for (const auto& factor : term.factors) {
    if (factor->kind == Kind::kSymbol) {
      divisor /= std::gcd(divisor, factor->symbol.divisor);
    }
  }
  return divisor == 1;
}

SymInt FloorDivByPositive(const SymInt& value, int64_t divisor) {
  const auto [quotient, rest] = SplitByConstant(value, divisor);
  if (const std::optional<int64_t> fixed = FixedQuotient(rest, divisor)) {
    return quotient + *fixed;
  }
  if (const std::optional<Digits> digits = FindDigits(rest, divisor)) {
    return quotient + FloorDiv(digits->high, divisor / digits->unit);
  }
  // What is less than the divisor does not carry into a multiple of it.
  if (rest.constant_term() != 0 &&
      std::ranges::all_of(rest.terms(), [&](const Term& term) {
        return IsKnownMultiple(term, divisor);
      })) {
    return quotient + FloorDiv(rest - rest.constant_term(), divisor);
  }
  // (x // a + y) // b is (x + a*y) // (a*b).
  for (const Term& term : rest.terms()) {
    const Atom* inner = AsDivision(term, Kind::kFloorDiv);
    if (inner == nullptr || term.coefficient != 1) continue;
    const SymInt others = rest - AsExpression(term.factors.front());
    const SymInt merged =
        FloorDiv(inner->lhs + inner->rhs * others, inner->rhs * divisor);
    if (merged.valid()) return quotient + merged;
  }
  return quotient + Polynomial::Of({Kind::kFloorDiv, {}, rest, divisor});
}

// Drops what cannot change a remainder: multiples of the divisor, and inner
// remainders by multiples of it.
SymInt Congruent(const SymInt& value, int64_t divisor) {
  Polynomial kept;
  kept.Add(FloorRemainder(value.constant_term(), divisor));
  for (const Term& term : value.terms()) {
    if (IsKnownMultiple(term, divisor)) continue;
    const Atom* inner = AsDivision(term, Kind::kMod);
    if (inner != nullptr && *inner->rhs.AsConstant() % divisor == 0) {
      kept.Add(Congruent(inner->lhs, divisor), term.coefficient);
    } else {
      kept.Add(term);
    }
  }
  return kept.Build();
}

SymInt ModByPositive(const SymInt& value, int64_t divisor) {
  const SymInt rest = SplitByConstant(Congruent(value, divisor), divisor).rest;
  // Terms that merged may have become multiples in their turn.
  if (rest != value) return Mod(rest, divisor);
  if (const std::optional<int64_t> fixed = FixedQuotient(rest, divisor)) {
    return rest - SymInt(*fixed) * divisor;
  }
  if (const std::optional<Digits> digits = FindDigits(rest, divisor)) {
    return Mod(digits->high, divisor / digits->unit) * digits->unit +
           digits->low;
  }
  return Polynomial::Of({Kind::kMod, {}, rest, divisor});
}

bool CanDivide(const SymInt& a, const SymInt& b) {
  return a.valid() && b.valid() && b != 0 &&
         b != std::numeric_limits<int64_t>::min();
}

}  // namespace

SymInt FloorDiv(const SymInt& a, const SymInt& b) {
  if (!CanDivide(a, b)) return Polynomial::Invalid();
  if (const std::optional<int64_t> divisor = b.AsConstant()) {
    return *divisor > 0 ? FloorDivByPositive(a, *divisor) : FloorDiv(-a, -b);
  }
  const auto [quotient, rest] = SplitByExpression(a, b);
  return quotient + Polynomial::Of({Kind::kFloorDiv, {}, rest, b});
}

SymInt CeilDiv(const SymInt& a, const SymInt& b) {
  return b.Bounds().min >= 0 ? FloorDiv(a + b - 1, b) : -FloorDiv(-a, b);
}

SymInt Mod(const SymInt& a, const SymInt& b) {
  if (!CanDivide(a, b)) return Polynomial::Invalid();
  if (const std::optional<int64_t> divisor = b.AsConstant()) {
    return *divisor > 0 ? ModByPositive(a, *divisor) : -Mod(-a, -b);
  }
  const SymInt rest = SplitByExpression(a, b).rest;
  if (FixedQuotient(rest, b) == 0) return rest;
  return Polynomial::Of({Kind::kMod, {}, rest, b});
}

}  // namespace polyloom
