#include "sdfg/symbolic/sym_int.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"
#include "sdfg/symbolic/polynomial.h"

namespace polyloom {
namespace {

using Kind = Atom::Kind;

// What cost models assume of a size that has no typical value.
constexpr int64_t kTypicalSize = 128;

std::string Operand(const SymInt& value) {
  const bool is_simple = value.AsSymbol() || value.AsConstant() >= 0;
  return is_simple ? value.ToString() : absl::StrCat("(", value, ")");
}

std::string AtomString(const Atom& atom, bool stands_alone) {
  if (atom.kind == Kind::kSymbol) return atom.symbol.name;
  if (atom.kind == Kind::kMin || atom.kind == Kind::kMax) {
    return absl::StrCat(atom.kind == Kind::kMin ? "min(" : "max(", atom.lhs,
                        ", ", atom.rhs, ")");
  }
  const std::string text =
      absl::StrCat(Operand(atom.lhs), atom.kind == Kind::kMod ? " % " : " // ",
                   Operand(atom.rhs));
  return stands_alone ? text : absl::StrCat("(", text, ")");
}

// The term without its sign.
std::string TermString(const Term& term, bool follows_unary_minus) {
  std::vector<std::string> factors;
  const int64_t magnitude = std::abs(term.coefficient);
  if (magnitude != 1) factors.push_back(absl::StrCat(magnitude));
  const bool stands_alone =
      magnitude == 1 && term.factors.size() == 1 && !follows_unary_minus;
  for (const auto& factor : term.factors) {
    factors.push_back(AtomString(*factor, stands_alone));
  }
  return absl::StrJoin(factors, "*");
}

template <typename Test>
bool AnySymbol(const SymInt& value, const Test& test);

template <typename Test>
bool AnySymbol(const Term& term, const Test& test) {
  return std::ranges::any_of(term.factors, [&](const auto& atom) {
    if (atom->kind == Kind::kSymbol) return test(atom->symbol);
    return AnySymbol(atom->lhs, test) || AnySymbol(atom->rhs, test);
  });
}

template <typename Test>
bool AnySymbol(const SymInt& value, const Test& test) {
  return std::ranges::any_of(
      value.terms(), [&](const Term& term) { return AnySymbol(term, test); });
}

SymInt SubstituteAtom(const Atom& atom, const Bindings& bindings) {
  if (atom.kind != Kind::kSymbol) {
    return Apply(atom.kind, Substitute(atom.lhs, bindings),
                 Substitute(atom.rhs, bindings));
  }
  const auto found = bindings.find(atom.symbol.name);
  return found == bindings.end() ? SymInt(atom.symbol) : found->second;
}

SymInt Extreme(Kind kind, const SymInt& a, const SymInt& b) {
  if (!a.valid() || !b.valid()) return Polynomial::Invalid();
  const auto never_above = [](const SymInt& x, const SymInt& y) {
    const Interval low = x.Bounds();
    const Interval high = y.Bounds();
    return (low.max != Interval::kNoMax && high.min != Interval::kNoMin &&
            low.max <= high.min) ||
           (x - y).Bounds().max <= 0;
  };
  if (a.AsConstant() && b.AsConstant()) {
    return (a.constant_term() < b.constant_term()) == (kind == Kind::kMin) ? a
                                                                           : b;
  }
  if (never_above(a, b)) return kind == Kind::kMin ? a : b;
  if (never_above(b, a)) return kind == Kind::kMin ? b : a;
  const bool in_order = std::is_gt(Compare(a, b));
  return Polynomial::Of({kind, {}, in_order ? a : b, in_order ? b : a});
}

}  // namespace

SymInt::SymInt(const Symbol& symbol)
    : SymInt(Polynomial::Of({Kind::kSymbol, symbol, {}, {}})) {}

std::optional<int64_t> SymInt::AsConstant() const {
  if (!valid_ || sum_ != nullptr) return std::nullopt;
  return constant_;
}

const Symbol* SymInt::AsSymbol() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  const bool is_bare = term.coefficient == 1 && term.factors.size() == 1 &&
                       term.factors.front()->kind == Kind::kSymbol;
  return is_bare ? &term.factors.front()->symbol : nullptr;
}

std::string SymInt::ToString() const {
  if (!valid_) return "<invalid>";
  if (sum_ == nullptr) return absl::StrCat(constant_);
  std::string text;
  for (const Term& term : terms()) {
    const bool negative = term.coefficient < 0;
    const bool first = text.empty();
    const char* sign = first ? (negative ? "-" : "") : negative ? " - " : " + ";
    absl::StrAppend(&text, sign, TermString(term, first && negative));
  }
  if (constant_ > 0) absl::StrAppend(&text, " + ", constant_);
  if (constant_ < 0) {
    absl::StrAppend(&text, " - ", -static_cast<uint64_t>(constant_));
  }
  return text;
}

SymInt operator+(const SymInt& a, const SymInt& b) {
  if (b == 0) return a;
  if (a == 0) return b;
  return Polynomial().Add(a).Add(b).Build();
}

SymInt operator-(const SymInt& a, const SymInt& b) {
  return Polynomial().Add(a).Add(b, -1).Build();
}

SymInt operator-(const SymInt& a) { return Polynomial().Add(a, -1).Build(); }

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (b == 1) return a;
  if (a == 1) return b;
  return Polynomial().AddProduct(a, b).Build();
}

SymInt Min(const SymInt& a, const SymInt& b) {
  return Extreme(Kind::kMin, a, b);
}

SymInt Max(const SymInt& a, const SymInt& b) {
  return Extreme(Kind::kMax, a, b);
}

SymInt Apply(Atom::Kind kind, const SymInt& a, const SymInt& b) {
  CHECK(kind != Kind::kSymbol);
  if (kind == Kind::kFloorDiv) return FloorDiv(a, b);
  return kind == Kind::kMod ? Mod(a, b) : Extreme(kind, a, b);
}

SymInt Product(absl::Span<const SymInt> factors) {
  SymInt product = 1;
  for (const SymInt& factor : factors) product = product * factor;
  return product;
}

SymInt Substitute(const SymInt& value, const Bindings& bindings) {
  const auto is_bound = [&](const Symbol& symbol) {
    return bindings.contains(symbol.name);
  };
  if (!AnySymbol(value, is_bound)) return value;
  Polynomial sum;
  sum.Add(value.constant_term());
  for (const Term& term : value.terms()) {
    if (!AnySymbol(term, is_bound)) {
      sum.Add(term);
      continue;
    }
    SymInt product = 1;
    for (const auto& factor : term.factors) {
      product = product * SubstituteAtom(*factor, bindings);
    }
    sum.Add(product, term.coefficient);
  }
  return sum.Build();
}

std::vector<Symbol> SymbolsOf(const SymInt& value) {
  std::vector<Symbol> symbols;
  AnySymbol(value, [&](const Symbol& symbol) {
    const auto place = std::ranges::lower_bound(symbols, symbol);
    if (place == symbols.end() || *place != symbol) {
      symbols.insert(place, symbol);
    }
    return false;
  });
  return symbols;
}

bool Uses(const SymInt& value, std::string_view symbol) {
  return AnySymbol(value,
                   [&](const Symbol& used) { return used.name == symbol; });
}

std::optional<int64_t> Coefficient(const SymInt& value,
                                   std::string_view symbol) {
  const auto is_wanted = [&](const Symbol& used) {
    return used.name == symbol;
  };
  int64_t coefficient = 0;
  for (const Term& term : value.terms()) {
    if (!AnySymbol(term, is_wanted)) continue;
    if (term.factors.size() != 1 || term.factors[0]->kind != Kind::kSymbol) {
      return std::nullopt;
    }
    coefficient += term.coefficient;
  }
  return coefficient;
}

int64_t Typical(const SymInt& value) {
  Bindings typical;
  for (const Symbol& symbol : SymbolsOf(value)) {
    const int64_t guess =
        std::min(std::max(kTypicalSize, symbol.range.min), symbol.range.max);
    const int64_t multiple = RoundUp(guess, symbol.divisor);
    typical[symbol.name] = symbol.typical.value_or(
        multiple <= symbol.range.max ? multiple : multiple - symbol.divisor);
  }
  return Substitute(value, typical).AsConstant().value_or(Interval::kNoMax);
}

absl::StatusOr<Symbol> MakeDimension(Symbol symbol) {
  const Interval given = symbol.range;
  symbol.range.min = std::max<int64_t>(given.min, 0);
  if (symbol.divisor < 1 || symbol.range.empty() ||
      given.max / symbol.divisor * symbol.divisor < symbol.range.min) {
    return Invalid("dimension ", symbol.name,
                   " can never be valid: no size in ", given.ToString(),
                   " is a non-negative multiple of ", symbol.divisor);
  }
  if (symbol.typical && (!symbol.range.Contains(*symbol.typical) ||
                         *symbol.typical % symbol.divisor != 0)) {
    return Invalid("dimension ", symbol.name, " cannot have its typical value ",
                   *symbol.typical);
  }
  return symbol;
}

absl::Status CheckDimension(const SymInt& size) {
  if (!size.valid()) return Invalid("a size", kWhyInvalid);
  if (size.Bounds().max < 0) {
    return Invalid("the size ", size, " can never be valid: it is negative");
  }
  return absl::OkStatus();
}

Symbol MakeIterator(std::string name, const SymInt& begin, const SymInt& end) {
  const int64_t first = begin.Bounds().min;
  return {.name = std::move(name),
          .range = {first, std::max(first, (end - 1).Bounds().max)}};
}

}  // namespace polyloom
