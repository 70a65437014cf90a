#include "sdfg/symbolic/polynomial.h"

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "sdfg/support/limits.h"

namespace polyloom {

// How large an expression is when its shared parts are written out, which is
// what every walk over it costs.
struct Polynomial::Extent {
  size_t atoms = 0;
  int depth = 0;
};

struct SymInt::Sum {
  std::vector<Term> terms;
  Interval bounds;  // Of the terms, without the constant.
  Polynomial::Extent extent;
};

namespace {

using Factor = std::shared_ptr<const Atom>;

std::strong_ordering CompareAtoms(const Factor& a, const Factor& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->kind == Atom::Kind::kSymbol) return a->symbol <=> b->symbol;
  const std::strong_ordering order = Compare(a->lhs, b->lhs);
  return std::is_neq(order) ? order : Compare(a->rhs, b->rhs);
}

std::strong_ordering CompareProducts(const Term& a, const Term& b) {
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
      CompareAtoms);
}

std::strong_ordering CompareTerms(const Term& a, const Term& b) {
  const std::strong_ordering order = CompareProducts(a, b);
  return std::is_neq(order) ? order : a.coefficient <=> b.coefficient;
}

Interval BoundsOf(const Atom& atom) {
  const Interval a = atom.lhs.Bounds();
  const Interval b = atom.rhs.Bounds();
  switch (atom.kind) {
    case Atom::Kind::kSymbol:
      return atom.symbol.range;
    case Atom::Kind::kFloorDiv:
      return FloorDiv(a, b);
    case Atom::Kind::kMod:
      return Mod(a, b);
    case Atom::Kind::kMin:
      return Min(a, b);
    case Atom::Kind::kMax:
      return Max(a, b);
  }
  return {};
}

bool HasSmallProduct(const SymInt& a, const SymInt& b) {
  const auto degree = [](const SymInt& value) {
    size_t most = 0;
    for (const Term& term : value.terms()) {
      most = std::max(most, term.factors.size());
    }
    return most;
  };
  const auto length = [](const SymInt& value) {
    return value.terms().size() + (value.constant_term() == 0 ? 0 : 1);
  };
  return a.terms().empty() || b.terms().empty() ||
         (length(a) * length(b) <= kMostProductTerms &&
          degree(a) + degree(b) <= kMostFactors);
}

Interval BoundsOf(const Term& term) {
  Interval bounds{term.coefficient, term.coefficient};
  for (const Factor& factor : term.factors) bounds = bounds * BoundsOf(*factor);
  return bounds;
}

}  // namespace

absl::Span<const Term> SymInt::terms() const {
  if (sum_ == nullptr) return {};
  return sum_->terms;
}

Interval SymInt::Bounds() const {
  if (!valid_) return {};
  const Interval constant{constant_, constant_};
  return sum_ == nullptr ? constant : sum_->bounds + constant;
}

std::strong_ordering Compare(const SymInt& a, const SymInt& b) {
  if (a.valid_ != b.valid_) return a.valid_ <=> b.valid_;
  if (a.sum_ != b.sum_) {
    const std::strong_ordering order = std::lexicographical_compare_three_way(
        a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
        CompareTerms);
    if (std::is_neq(order)) return order;
  }
  return a.constant_ <=> b.constant_;
}

bool operator==(const SymInt& a, const SymInt& b) {
  return std::is_eq(Compare(a, b));
}

SymInt Polynomial::Invalid() {
  SymInt invalid;
  invalid.valid_ = false;
  return invalid;
}

Polynomial::Extent Polynomial::ExtentOf(const Atom& atom) {
  Extent extent = {1, 1};
  for (const SymInt* operand : {&atom.lhs, &atom.rhs}) {
    if (operand->sum_ == nullptr) continue;
    extent.atoms += operand->sum_->extent.atoms;
    extent.depth = std::max(extent.depth, operand->sum_->extent.depth + 1);
  }
  return extent;
}

SymInt Polynomial::Of(Atom atom) {
  if (!atom.lhs.valid() || !atom.rhs.valid()) return Invalid();
  const Interval bounds = BoundsOf(atom);
  if (bounds.min == bounds.max && bounds.bounded()) return bounds.min;
  const Extent extent = ExtentOf(atom);
  if (extent.atoms > kMostAtoms || extent.depth > kDeepestAtom) {
    return Invalid();
  }
  SymInt result;
  result.sum_ = std::make_shared<const SymInt::Sum>(
      SymInt::Sum{{Term{1, {std::make_shared<const Atom>(std::move(atom))}}},
                  bounds,
                  extent});
  return result;
}

int64_t Polynomial::Times(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) valid_ = false;
  return product;
}

Polynomial& Polynomial::Add(int64_t constant) {
  if (__builtin_add_overflow(constant_, constant, &constant_)) valid_ = false;
  return *this;
}

Polynomial& Polynomial::Add(Term term) {
  if (term.factors.empty()) return Add(term.coefficient);
  terms_.push_back(std::move(term));
  return *this;
}

Polynomial& Polynomial::Add(const SymInt& value, int64_t scale) {
  valid_ = valid_ && value.valid();
  for (const Term& term : value.terms()) {
    Add(Term{Times(term.coefficient, scale), term.factors});
  }
  return Add(Times(value.constant_term(), scale));
}

Polynomial& Polynomial::AddProduct(const SymInt& a, const SymInt& b) {
  valid_ = valid_ && b.valid() && HasSmallProduct(a, b);
  if (!valid_) return *this;
  Add(a, b.constant_term());
  for (const Term& right : b.terms()) {
    Add(Term{Times(right.coefficient, a.constant_term()), right.factors});
    for (const Term& left : a.terms()) {
      Term product{Times(left.coefficient, right.coefficient), {}};
      std::ranges::merge(left.factors, right.factors,
                         std::back_inserter(product.factors),
                         [](const Factor& x, const Factor& y) {
                           return std::is_lt(CompareAtoms(x, y));
                         });
      Add(std::move(product));
    }
  }
  return *this;
}

void Polynomial::MergeLikeTerms() {
  std::ranges::sort(terms_, [](const Term& a, const Term& b) {
    return std::is_lt(CompareProducts(a, b));
  });
  std::vector<Term> merged;
  for (Term& term : terms_) {
    if (merged.empty() || std::is_neq(CompareProducts(merged.back(), term))) {
      merged.push_back(std::move(term));
    } else if (int64_t& sum = merged.back().coefficient;
               __builtin_add_overflow(sum, term.coefficient, &sum)) {
      valid_ = false;
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  terms_ = std::move(merged);
}

// Rewrites one k*c*(x // c) + k*(x % c) into k*x. This is what makes the
// address of a reshaped tensor linear again.
bool Polynomial::RejoinQuotientAndRemainder() {
  for (const Term& term : terms_) {
    const Factor remainder = term.factors.front();
    if (term.factors.size() != 1 || remainder->kind != Atom::Kind::kMod) {
      continue;
    }
    const std::optional<int64_t> divisor = remainder->rhs.AsConstant();
    const int64_t k = term.coefficient;
    int64_t scale = 0;
    if (!divisor || terms_.size() < 2 ||
        __builtin_mul_overflow(k, -*divisor, &scale)) {
      continue;
    }
    const SymInt quotient = FloorDiv(remainder->lhs, *divisor);
    const auto is_present = [&](const Term& part) {
      if (part.factors.front()->kind != Atom::Kind::kFloorDiv) return false;
      return std::ranges::any_of(terms_, [&](const Term& other) {
        return std::is_eq(CompareProducts(other, part)) &&
               other.coefficient ==
                   -static_cast<__int128>(scale) * part.coefficient;
      });
    };
    if (!std::ranges::any_of(quotient.terms(), is_present)) continue;
    Add(Term{Times(k, -1), {remainder}});
    Add(quotient, scale);
    Add(remainder->lhs, k);
    return true;
  }
  return false;
}

// The same for a positive divisor that varies, and any factor.
bool Polynomial::RejoinAtVaryingDivisor() {
  const auto is_present = [&](const Term& part) {
    return std::ranges::any_of(terms_, [&](const Term& other) {
      return std::is_eq(CompareProducts(other, part)) &&
             other.coefficient == part.coefficient;
    });
  };
  if (terms_.size() < 2) return false;
  for (const Term& term : terms_) {
    for (size_t i = 0; i < term.factors.size(); ++i) {
      const Factor remainder = term.factors[i];
      const SymInt& divisor = remainder->rhs;
      if (remainder->kind != Atom::Kind::kMod || divisor.AsConstant() ||
          divisor.Bounds().min < 1) {
        continue;
      }
      SymInt factor = term.coefficient;
      for (size_t j = 0; j < term.factors.size(); ++j) {
        if (j != i) factor = factor * Of(*term.factors[j]);
      }
      const SymInt whole = factor * divisor * FloorDiv(remainder->lhs, divisor);
      if (whole.terms().empty() ||
          !std::ranges::all_of(whole.terms(), is_present))
        continue;
      Add(Term{Times(term.coefficient, -1), term.factors});
      Add(factor * remainder->lhs - whole, 1);
      return true;
    }
  }
  return false;
}

// Rewrites one k*c*(x // c) into k*x, where x is a multiple of c.
bool Polynomial::RejoinMultiple() {
  for (const Term& term : terms_) {
    for (size_t i = 0; i < term.factors.size(); ++i) {
      const Atom& quotient = *term.factors[i];
      if (quotient.kind != Atom::Kind::kFloorDiv) continue;
      const Symbol* whole = quotient.lhs.AsSymbol();
      const int64_t divisor = quotient.rhs.AsConstant().value_or(0);
      if (whole == nullptr || divisor < 2 || whole->divisor % divisor != 0 ||
          term.coefficient % divisor != 0) {
        continue;
      }
      SymInt joined = quotient.lhs * (term.coefficient / divisor);
      for (size_t j = 0; j < term.factors.size(); ++j) {
        if (j != i) joined = joined * Of(*term.factors[j]);
      }
      Add(Term{Times(term.coefficient, -1), term.factors});
      Add(joined);
      return true;
    }
  }
  return false;
}

SymInt Polynomial::Build() {
  do {
    MergeLikeTerms();
  } while (valid_ && (RejoinQuotientAndRemainder() ||
                      RejoinAtVaryingDivisor() || RejoinMultiple()));
  // Without the most negative integer, every coefficient can be negated.
  const auto is_lowest = [](const Term& term) {
    return term.coefficient == std::numeric_limits<int64_t>::min();
  };
  if (!valid_ || std::ranges::any_of(terms_, is_lowest)) return Invalid();
  SymInt result = constant_;
  if (terms_.empty()) return result;
  Interval bounds{0, 0};
  Extent extent;
  for (const Term& term : terms_) {
    bounds = bounds + BoundsOf(term);
    for (const Factor& factor : term.factors) {
      const Extent part = ExtentOf(*factor);
      extent = {extent.atoms + part.atoms, std::max(extent.depth, part.depth)};
    }
  }
  result.sum_ = std::make_shared<const SymInt::Sum>(
      SymInt::Sum{std::move(terms_), bounds, extent});
  return result;
}

}  // namespace polyloom
