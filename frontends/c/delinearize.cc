#include "frontends/c/delinearize.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace polyloom::c_frontend {
namespace {

// How far typical values, which are guesses, may be off.
constexpr int64_t kSlack = 16;
// Each round of long division lowers the degree in its leading term by one.
constexpr int kHighestDegree = 5;

std::vector<SymInt> FactorsOf(const Term& term) {
  std::vector<SymInt> factors;
  factors.reserve(term.factors.size());
  for (const auto& factor : term.factors) factors.push_back(ValueOf(*factor));
  return factors;
}

// The product of the factors of `term` other than `divisors`, if it has those.
std::optional<SymInt> Without(const Term& term,
                              const std::vector<SymInt>& divisors) {
  std::vector<SymInt> factors = FactorsOf(term);
  for (const SymInt& divisor : divisors) {
    const auto found = std::ranges::find(factors, divisor);
    if (found == factors.end()) return std::nullopt;
    factors.erase(found);
  }
  return Product(factors);
}

Term LeadingTerm(const SymInt& value) {
  if (value.terms().empty()) return {value.constant_term()};
  return std::ranges::max(value.terms(), {},
                          [](const Term& term) { return term.factors.size(); });
}

// The quotient of polynomial division.
SymInt Divide(const SymInt& value, const SymInt& divisor) {
  const Term leading = LeadingTerm(divisor);
  SymInt quotient;
  for (int round = 0; round < kHighestDegree; ++round) {
    const SymInt remainder = value - quotient * divisor;
    for (const Term& term : remainder.terms()) {
      if (const auto rest = Without(term, FactorsOf(leading))) {
        quotient = quotient + *rest * (term.coefficient / leading.coefficient);
      }
    }
  }
  return quotient;
}

// The steps other than 1 by which iterators move the first subscript,
// shortest first.
std::vector<SymInt> Strides(const std::vector<ArrayAccess>& accesses) {
  std::vector<SymInt> strides;
  for (const auto& [subscripts, domain] : accesses) {
    for (const Symbol& iterator : domain.iterators()) {
      SymInt stride;
      for (const Term& term : subscripts[0].terms()) {
        stride =
            stride + Without(term, {iterator}).value_or(0) * term.coefficient;
      }
      if (Typical(stride) < 0) stride = -stride;
      if (stride != 0 && stride != 1 && !domain.Varies(stride) &&
          std::ranges::count(strides, stride) == 0) {
        strides.push_back(stride);
      }
    }
  }
  std::ranges::stable_sort(strides, {}, [](const SymInt& stride) {
    return std::pair(LeadingTerm(stride).factors.size(), Typical(stride));
  });
  return strides;
}

// Splits a last dimension of size `row` off the first subscript, if that fits.
bool SplitRows(std::vector<ArrayAccess>& accesses, const SymInt& row) {
  std::vector<ArrayAccess> split = accesses;
  const std::optional<int64_t> fixed = row.AsConstant();
  // Subscripts with constant strides are affine as they are.
  bool is_useful = !fixed;
  for (auto& [subscripts, domain] : split) {
    SymInt outer = Divide(subscripts[0], row);
    const SymInt rest = subscripts[0] - outer * row;
    // Division counts the n in `i*n + n - 1 - j` as a row.
    const int64_t least = Typical(domain.Least(rest));
    const bool is_negative = least < 0 && Typical(domain.Greatest(rest)) < 0;
    outer = outer + (fixed         ? FloorQuotient(least, *fixed)
                     : is_negative ? -1
                                   : 0);
    const SymInt inner = subscripts[0] - outer * row;
    const auto is_product = [&](const Term& term) {
      return term.factors.size() > 1 && domain.Varies(Product(FactorsOf(term)));
    };
    if (!inner.valid() || std::ranges::any_of(inner.terms(), is_product) ||
        Typical(domain.Greatest(inner)) / (fixed ? 1 : kSlack) >=
            std::max<int64_t>(Typical(row), 1)) {
      return false;
    }
    is_useful = is_useful || domain.Varies(inner);
    subscripts[0] = inner;
    subscripts.insert(subscripts.begin(), outer);
  }
  if (is_useful) accesses = std::move(split);
  return is_useful;
}

// The terms that all accesses share, and that have nothing to do with rows.
SymInt CommonOffset(const std::vector<ArrayAccess>& accesses,
                    const std::vector<SymInt>& strides) {
  SymInt offset;
  for (const Term& term : accesses[0].subscripts[0].terms()) {
    const SymInt part = Product(FactorsOf(term)) * term.coefficient;
    const auto has_part = [&](const ArrayAccess& access) {
      const SymInt& whole = access.subscripts[0];
      const auto is_shorter = [&](const SymInt& value) {
        return (value - part).terms().size() < value.terms().size();
      };
      // The n in `n - 1 - j` cancels at the end of the loop.
      return !access.domain.Varies(part) && is_shorter(whole) &&
             is_shorter(access.domain.Least(whole));
    };
    const auto divides = [&](const SymInt& stride) {
      return !stride.AsConstant() && Divide(part, stride) != 0;
    };
    if (std::ranges::all_of(accesses, has_part) &&
        std::ranges::none_of(strides, divides)) {
      offset = offset + part;
    }
  }
  return offset;
}

}  // namespace

Rows Delinearize(std::vector<ArrayAccess>& accesses) {
  Rows rows;
  std::vector<SymInt> strides = Strides(accesses);
  if (strides.empty()) return rows;
  rows.origin = CommonOffset(accesses, strides);
  for (ArrayAccess& access : accesses) {
    access.subscripts[0] = access.subscripts[0] - rows.origin;
  }
  for (auto stride = strides.begin(); stride != strides.end();) {
    if (!SplitRows(accesses, *stride)) {
      ++stride;
      continue;
    }
    rows.sizes.insert(rows.sizes.begin(), *stride);
    strides = Strides(accesses);
    stride = strides.begin();
  }
  return rows;
}

}  // namespace polyloom::c_frontend
