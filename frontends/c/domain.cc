#include "frontends/c/domain.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace polyloom::c_frontend {
namespace {

using Kind = Atom::Kind;

// Elimination is exponential. Any subset of the alternatives is still right.
constexpr size_t kMostAlternatives = 6;
// Each minimum in a bound doubles the facts. Any subset is right here too.
constexpr size_t kMostFacts = 256;

// Adds an upper bound to a list of alternatives of which none implies another.
void AddUpperBound(std::vector<SymInt>& bounds, const SymInt& bound) {
  const auto is_tighter = [&](const SymInt& old) {
    return (old - bound).Bounds().max <= 0;
  };
  if (!bound.valid() || std::ranges::any_of(bounds, is_tighter)) return;
  std::erase_if(bounds, [&](const SymInt& old) {
    return (bound - old).Bounds().max <= 0;
  });
  if (bounds.size() < kMostAlternatives) bounds.push_back(bound);
}

// Bounds expressions over the values of one iterator, term by term.
struct Sweep {
  struct Span {
    SymInt low;
    SymInt high;
  };

  Span Of(const SymInt& value) const {
    if (!Uses(value, iterator)) return {value, value};
    Span sum = {value.constant_term(), value.constant_term()};
    for (const Term& term : value.terms()) {
      Span product = {term.coefficient, term.coefficient};
      for (const auto& factor : term.factors) {
        product = Times(product, Of(*factor));
      }
      sum = {sum.low + product.low, sum.high + product.high};
    }
    return sum;
  }

  Span Of(const Atom& atom) const {
    if (atom.kind == Kind::kSymbol && atom.symbol.name == iterator) return span;
    const SymInt value = ValueOf(atom);
    if (!Uses(value, iterator)) return {value, value};
    const bool is_monotone =
        atom.kind == Kind::kMin || atom.kind == Kind::kMax ||
        (atom.kind == Kind::kFloorDiv && !Uses(atom.rhs, iterator) &&
         atom.rhs.Bounds().min > 0);
    if (!is_monotone) return {value.Bounds().min, value.Bounds().max};
    const Span a = Of(atom.lhs);
    const Span b = Of(atom.rhs);
    return {Apply(atom.kind, a.low, b.low), Apply(atom.kind, a.high, b.high)};
  }

  static Span Times(const Span& a, const Span& b) {
    if (b.low == b.high && a.low != a.high) return Times(b, a);
    if (a.low == a.high && a.low.Bounds().min >= 0) {
      return {a.low * b.low, a.low * b.high};
    }
    if (a.low == a.high && a.low.Bounds().max <= 0) {
      return {a.low * b.high, a.low * b.low};
    }
    const SymInt corners[] = {a.low * b.low, a.low * b.high, a.high * b.low,
                              a.high * b.high};
    return {Min(Min(corners[0], corners[1]), Min(corners[2], corners[3])),
            Max(Max(corners[0], corners[1]), Max(corners[2], corners[3]))};
  }

  std::string iterator;
  Span span;
};

}  // namespace

SymInt ValueOf(const Atom& atom) {
  return atom.kind == Kind::kSymbol ? SymInt(atom.symbol)
                                    : Apply(atom.kind, atom.lhs, atom.rhs);
}

SymInt TripCount(const Loop& loop) {
  return CeilDiv(loop.end - loop.begin, loop.step);
}

SymInt LastValue(const Loop& loop) {
  return loop.begin + (TripCount(loop) - 1) * loop.step;
}

Domain Domain::Inside(const Loop& loop) const {
  Domain inner = *this;
  const int64_t sign = loop.step > 0 ? 1 : -1;
  inner.iterators_.push_back(loop.iterator);
  inner.Learn((loop.iterator - loop.begin) * sign);
  inner.Learn((loop.end - loop.iterator) * sign - 1);
  inner.Learn((LastValue(loop) - loop.iterator) * sign);
  inner.Project();
  return inner;
}

Domain Domain::Where(const Scalar& condition, bool truth) const {
  Domain part = *this;
  part.Learn(condition, truth);
  if (part.facts_.size() != facts_.size()) part.Project();
  return part;
}

bool Domain::Varies(const SymInt& value) const {
  return std::ranges::any_of(iterators_, [&](const Symbol& iterator) {
    return Uses(value, iterator.name);
  });
}

void Domain::Learn(const SymInt& non_negative) {
  if (facts_.size() == kMostFacts) return;
  for (const Term& term : non_negative.terms()) {
    const Atom& atom = *term.factors.front();
    if (term.factors.size() == 1 && Varies(ValueOf(atom)) &&
        atom.kind == (term.coefficient > 0 ? Kind::kMin : Kind::kMax)) {
      const SymInt rest = non_negative - ValueOf(atom) * term.coefficient;
      Learn(rest + atom.lhs * term.coefficient);
      return Learn(rest + atom.rhs * term.coefficient);
    }
  }
  if (non_negative.valid() && std::ranges::count(facts_, non_negative) == 0) {
    facts_.push_back(non_negative);
  }
}

void Domain::Learn(const Scalar& condition, bool truth) {
  if (condition.op() == ScalarOp::kNot) {
    Learn(condition.operands()[0], !truth);
  } else if (condition.op() == (truth ? ScalarOp::kAnd : ScalarOp::kOr)) {
    for (const Scalar& part : condition.operands()) Learn(part, truth);
  } else if (condition.op() == ScalarOp::kHolds) {
    const auto parts = condition.predicate().conditions();
    if (truth) {
      for (const SymInt& part : parts) Learn(part);
    } else if (parts.size() <= 1) {
      Learn(parts.empty() ? -1 : -1 - parts[0]);
    }
  }
}

// Fourier-Motzkin elimination, from the innermost iterator outwards: that an
// inner loop runs at all limits the outer ones.
void Domain::Project() {
  std::vector<SymInt> facts = facts_;
  limits_.assign(iterators_.size(), {});
  for (size_t depth = iterators_.size(); depth-- > 0;) {
    const Symbol& iterator = iterators_[depth];
    auto& [lower, upper] = limits_[depth];
    for (const SymInt& fact : std::exchange(facts, {})) {
      const std::optional<int64_t> slope = Coefficient(fact, iterator.name);
      if (!slope) continue;
      const SymInt rest = fact - SymInt(iterator) * *slope;
      if (*slope == 0) {
        facts.push_back(fact);
      } else if (*slope < 0) {
        AddUpperBound(upper, FloorDiv(rest, -*slope));
      } else {
        AddUpperBound(lower, FloorDiv(rest, *slope));
      }
    }
    for (SymInt& negated : lower) {
      negated = -negated;
      for (const SymInt& high : upper) facts.push_back(high - negated);
    }
    if (lower.empty()) lower = {iterator.range.min};
    if (upper.empty()) upper = {iterator.range.max};
  }
  empty_ = std::ranges::any_of(facts, [](const SymInt& fact) {
    return fact.valid() && fact.Bounds().max < 0;
  });
}

SymInt Domain::Greatest(const SymInt& value) const {
  std::vector<SymInt> bounds = {value};
  for (size_t depth = iterators_.size(); depth-- > 0;) {
    const std::string& name = iterators_[depth].name;
    for (const SymInt& bound : std::exchange(bounds, {})) {
      for (const SymInt& low : limits_[depth].lower) {
        for (const SymInt& high : limits_[depth].upper) {
          AddUpperBound(bounds, Sweep{name, {low, high}}.Of(bound).high);
        }
      }
    }
  }
  if (bounds.empty()) return value.Bounds().max;
  SymInt least = bounds.front();
  for (const SymInt& bound : bounds) least = Min(least, bound);
  return least;
}

}  // namespace polyloom::c_frontend
