#include "frontends/c/parameters.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace polyloom::c_frontend {
namespace {

constexpr int64_t kLargest = (int64_t{1} << 31) - 1;
constexpr int64_t kTypicalSize = 1000;
constexpr int64_t kTypicalWindow = 5;
// Of a requirement that a size be a multiple of a loop's step.
constexpr int64_t kLongestPeriod = 64;

// The values that the file is seen to give an integer.
struct Evidence {
  std::optional<Interval> seen;
  bool is_complete = false;
};

Evidence EvidenceOf(const Expr& expr, int& budget);

Evidence EvidenceOf(const Variable& variable, int& budget) {
  Evidence all = {.is_complete = !variable.has_other_sources};
  for (const Expr& source : variable.sources) {
    const auto [seen, is_complete] = EvidenceOf(source, budget);
    all.is_complete &= is_complete;
    if (!seen) continue;
    const Interval old = all.seen.value_or(*seen);
    all.seen = {std::min(old.min, seen->min), std::max(old.max, seen->max)};
  }
  return all;
}

// `budget` ends the search where a variable is its own source.
Evidence EvidenceOf(const Expr& expr, int& budget) {
  if (--budget < 0 || !expr.dtype || !IsInteger(*expr.dtype)) return {};
  if (expr.kind == Expr::Kind::kLiteral) {
    return {Interval{expr.literal.AsInt(), expr.literal.AsInt()}, true};
  }
  if (expr.kind == Expr::Kind::kLoad && expr.operands[0].variable != nullptr) {
    return EvidenceOf(*expr.operands[0].variable, budget);
  }
  if (expr.kind != Expr::Kind::kApply) return {};
  const Evidence a = EvidenceOf(expr.operands.front(), budget);
  if (expr.op == ScalarOp::kCast) return a;
  if (!a.seen || expr.operands.size() != 2) return {};
  const Evidence b = EvidenceOf(expr.operands[1], budget);
  if (!b.seen) return {};
  const bool is_complete = a.is_complete && b.is_complete;
  switch (expr.op) {
    case ScalarOp::kAdd:
      return {*a.seen + *b.seen, is_complete};
    case ScalarOp::kSub:
      return {*a.seen + *b.seen * Interval{-1, -1}, is_complete};
    case ScalarOp::kMul:
      return {*a.seen * *b.seen, is_complete};
    case ScalarOp::kDiv:
      if (a.seen->min < 0 || b.seen->min < 1) return {};
      return {FloorDiv(*a.seen, *b.seen), is_complete};
    default:
      return {};
  }
}

Evidence EvidenceOf(const Variable& variable) {
  int budget = 200;
  return EvidenceOf(variable, budget);
}

Interval WidestRange(const Variable& variable) {
  const Interval type = RangeOf(variable.dtype);
  if (ByteSize(variable.dtype) <= 4) return type;
  return {std::max(type.min, -kLargest), kLargest};
}

// Narrows the range of `symbol` by the conditions that use no other, and that
// hold up to some value or from some value on.
void Narrow(Symbol& symbol, absl::Span<const SymInt> non_negative) {
  for (const SymInt& condition : non_negative) {
    if (SymbolsOf(condition).size() != 1 || !Uses(condition, symbol.name)) {
      continue;
    }
    const auto holds = [&](int64_t value) {
      return Substitute(condition, {{symbol.name, value}}).AsConstant() >= 0;
    };
    auto& [min, max] = symbol.range;
    if (holds(min) == holds(max)) continue;
    int64_t good = holds(min) ? min : max;
    int64_t bad = holds(min) ? max : min;
    while (std::abs(bad - good) > 1) {
      const int64_t middle = std::midpoint(good, bad);
      (holds(middle) ? good : bad) = middle;
    }
    bool is_periodic = false;
    for (int64_t i = 1; i <= kLongestPeriod; ++i) {
      is_periodic |= holds(bad + i * (bad - good));
    }
    if (!is_periodic) (bad > good ? max : min) = good;
  }
}

void SetTypical(Symbol& symbol, int64_t value) {
  symbol.typical = std::clamp(std::max<int64_t>(value, 0), symbol.range.min,
                              symbol.range.max);
}

std::string UniqueName(std::string_view wish,
                       absl::FunctionRef<bool(const std::string&)> is_taken) {
  std::string stem;
  for (const char letter : wish) {
    if (absl::ascii_isalpha(letter) ||
        (!stem.empty() && absl::ascii_isdigit(letter))) {
      stem += letter;
    } else if (!stem.empty() && !stem.ends_with('_')) {
      stem += '_';
    }
  }
  if (stem.empty()) stem = "n";
  std::string name = stem;
  for (int i = 2; is_taken(name); ++i) name = absl::StrCat(stem, "_", i);
  return name;
}

}  // namespace

Interval RangeOf(DType dtype) {
  const int64_t bits =
      std::min<int64_t>(8 * ByteSize(dtype) - IsSigned(dtype), 62);
  return {IsSigned(dtype) ? -(int64_t{1} << bits) : 0,
          (int64_t{1} << bits) - 1};
}

std::string CTypeName(DType dtype) {
  if (IsFloat(dtype)) return dtype == DType::kFloat32 ? "float" : "double";
  return absl::StrCat(IsSigned(dtype) ? "__INT" : "__UINT", 8 * ByteSize(dtype),
                      "_TYPE__");
}

const Symbol& Parameters::SymbolOf(const Variable& variable) {
  const auto known = std::ranges::find(entries_, &variable, &Entry::variable);
  if (known != entries_.end()) return known->symbol;
  Symbol symbol = {NewName(variable.Name()), WidestRange(variable)};
  const auto [seen, is_complete] = EvidenceOf(variable);
  if (seen && is_complete && seen->min == seen->max &&
      symbol.range.Contains(*seen)) {
    symbol.range = *seen;
  } else if (!seen || seen->min >= 0) {
    symbol.range.min = 0;
  }
  SetTypical(symbol, seen ? seen->max : kTypicalSize);
  return entries_.emplace_back(&variable, symbol).symbol;
}

const Variable& Parameters::Derive(Variable variable) {
  const auto known =
      std::ranges::find(*derived_, variable.text, &Variable::text);
  if (known != derived_->end()) return *known;
  variable.has_other_sources = true;
  return derived_->emplace_back(std::move(variable));
}

std::optional<std::string> Parameters::ToC(const SymInt& value) const {
  const SymInt whole = Expand(value);
  if (!whole.valid()) return std::nullopt;
  std::string text = absl::StrCat(whole.constant_term());
  for (const Term& term : whole.terms()) {
    if (term.factors.size() > 2) return std::nullopt;
    absl::StrAppend(&text, " + ", term.coefficient);
    for (const auto& factor : term.factors) {
      const std::optional<std::string> variable = TextOf(*factor);
      if (!variable) return std::nullopt;
      absl::StrAppend(&text, " * (long)", *variable);
    }
  }
  return text;
}

std::string Parameters::RoughlyInC(const SymInt& count) const {
  const auto of_atom = [&](const Atom& atom) -> std::string {
    const bool is_by_number = atom.rhs.AsConstant() > 0;
    switch (atom.kind) {
      case Atom::Kind::kSymbol:
        return "(unsigned long)" + TextOf(atom).value_or("0");
      case Atom::Kind::kMax:
        return RoughlyInC(atom.lhs + atom.rhs);
      case Atom::Kind::kMod:
        return RoughlyInC(atom.rhs);
      case Atom::Kind::kFloorDiv:
        return absl::StrCat("(", RoughlyInC(atom.lhs), " / ",
                            is_by_number ? atom.rhs : 1, ")");
      default:
        return RoughlyInC(atom.lhs);
    }
  };
  std::string text = absl::StrCat("(0UL + ", count.constant_term());
  for (const Term& term : count.terms()) {
    absl::StrAppend(&text, " + ", term.coefficient);
    for (const auto& factor : term.factors)
      absl::StrAppend(&text, " * ", of_atom(*factor));
  }
  return text + ")";
}

std::optional<std::string> Parameters::TextOf(const Atom& atom) const {
  for (const Entry& entry : entries_) {
    if (atom.kind == Atom::Kind::kSymbol && !entry.variable->is_found_by_call &&
        entry.symbol.name == atom.symbol.name) {
      return entry.variable->text;
    }
  }
  return std::nullopt;
}

std::string Parameters::NewName(std::string_view wish) {
  return *names_
              .insert(UniqueName(wish,
                                 [&](const std::string& name) {
                                   return names_.contains(name) ||
                                          iterator_names_.contains(name);
                                 }))
              .first;
}

std::string Parameters::NameIterator(std::string_view wish,
                                     const Domain& domain) {
  std::string result = UniqueName(wish, [&](const std::string& name) {
    return names_.contains(name) ||
           std::ranges::count(domain.iterators(), name, &Symbol::name) > 0;
  });
  iterator_names_.insert(result);
  return result;
}

std::optional<SymInt> Parameters::Affine(const SymInt& value,
                                         const Domain& domain) {
  if (!value.valid()) return std::nullopt;
  SymInt sum = value.constant_term();
  for (const Term& term : value.terms()) {
    SymInt part = 1;
    for (const auto& factor : term.factors) part = part * ValueOf(*factor);
    const Atom& atom = *term.factors.front();
    const bool divides =
        atom.kind == Atom::Kind::kFloorDiv || atom.kind == Atom::Kind::kMod;
    if (term.factors.size() > 1 || (divides && !atom.rhs.AsConstant())) {
      if (domain.Varies(part)) return std::nullopt;
      part = Expand(part);
      if (std::ranges::count(definitions_, part, &Definition::value) == 0) {
        definitions_.push_back(
            {{NewName(part.ToString()), part.Bounds(), 1, Typical(part)},
             part});
      }
      part = std::ranges::find(definitions_, part, &Definition::value)->symbol;
    } else if (atom.kind != Atom::Kind::kSymbol) {
      const std::optional<SymInt> a = Affine(atom.lhs, domain);
      const std::optional<SymInt> b = Affine(atom.rhs, domain);
      if (!a || !b) return std::nullopt;
      part = Apply(atom.kind, *a, *b);
    }
    sum = sum + part * term.coefficient;
  }
  return sum;
}

SymInt Parameters::Expand(const SymInt& value) const {
  Bindings meanings;
  for (const auto& [symbol, meaning] : definitions_) {
    meanings[symbol.name] = meaning;
  }
  return Substitute(value, meanings);
}

void Parameters::NoteUse(const SymInt& value, Use use) {
  const SymInt whole = Expand(value);
  for (Entry& entry : entries_) {
    const int64_t slope = Coefficient(whole, entry.symbol.name).value_or(1);
    if (slope == 0) continue;
    entry.use = std::max(entry.use, slope > 0 ? use : Use::kOffset);
    entry.shortens_a_size |= slope < 0 && use == Use::kSize;
  }
}

void Parameters::NoteLikely(const SymInt& non_negative) {
  likely_.push_back(non_negative);
}

std::optional<Parameters> Parameters::WithFormulas() const {
  std::vector<const Variable*> variables;
  variables.reserve(entries_.size());
  for (const Entry& entry : entries_) variables.push_back(entry.variable);
  Parameters fresh;
  fresh.derived_ = derived_;
  fresh.formulas_ = GuessFormulas(variables);
  if (fresh.formulas_.empty()) return std::nullopt;
  return fresh;
}

const Expr* Parameters::FormulaOf(const Variable& variable) const {
  const auto found = formulas_.find(&variable);
  return found == formulas_.end() ? nullptr : &found->second;
}

Parameters Parameters::Refined(absl::Span<const SymInt> requirements) const {
  Parameters refined;
  refined.formulas_ = formulas_;
  refined.derived_ = derived_;
  for (Entry entry : entries_) {
    auto& [variable, symbol, use, shortens_a_size] = entry;
    if (use == Use::kOther && symbol.range.min != symbol.range.max) {
      symbol.range = WidestRange(*variable);
    }
    Narrow(symbol, requirements);
    Symbol likely = {symbol.name, {0, kLargest}};
    Narrow(likely, likely_);
    const std::optional<Interval> seen = EvidenceOf(*variable).seen;
    SetTypical(symbol, use != Use::kSize             ? 0
                       : seen && seen->max > 1       ? seen->max
                       : shortens_a_size             ? kTypicalWindow
                       : likely.range.max < kLargest ? likely.range.max
                                                     : kTypicalSize);
    refined.names_.insert(symbol.name);
    refined.entries_.push_back(entry);
  }
  refined.MakeTypicalMeet(requirements);
  return refined;
}

// Moves one symbol at a time, and would rather raise one than lower one.
void Parameters::MakeTypicalMeet(absl::Span<const SymInt> requirements) {
  const auto evaluate = [&](const SymInt& value, const Entry& moved,
                            int64_t by) {
    Bindings point;
    for (const Entry& entry : entries_) {
      point[entry.symbol.name] =
          *entry.symbol.typical + (&entry == &moved ? by : 0);
    }
    return Substitute(value, point).AsConstant().value_or(0);
  };
  for (const int64_t sign : {1, 1, -1, -1}) {
    for (const SymInt& requirement : requirements) {
      for (Entry& entry : entries_) {
        const int64_t now =
            std::max(evaluate(requirement, entry, 0), -kLargest);
        if (now >= 0) break;
        const int64_t gain =
            evaluate(requirement, entry, sign * kLongestPeriod) - now;
        int64_t distance =
            gain > 0 ? CeilQuotient(-now * kLongestPeriod, gain) : 0;
        for (int64_t by = 1; distance == 0 && by < kLongestPeriod; ++by) {
          if (evaluate(requirement, entry, sign * by) >= 0) distance = by;
        }
        SetTypical(entry.symbol, *entry.symbol.typical + sign * distance);
      }
    }
  }
}

}  // namespace polyloom::c_frontend
