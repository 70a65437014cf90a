#include "frontends/torch/pt2/symbols.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

absl::Status Inexpressible(std::string_view condition) {
  return Unsupported("the program was traced under the condition `", condition,
                     "`, which is neither a range nor a divisor of a dynamic "
                     "size; export with those sizes fixed");
}

}  // namespace

absl::Status Symbols::AddInput(const std::string& name,
                               std::vector<Size> sizes) {
  const auto declare = [&](std::string_view symbol) -> absl::StatusOr<SymInt> {
    return symbols_
        .emplace(symbol,
                 Symbol{.name = std::string(symbol), .range = {.min = 0}})
        .first->second;
  };
  for (const auto& [expression, example] : sizes) {
    ASSIGN_OR_RETURN(const SymInt size, ParseSize(expression, declare));
    // A derived dimension, such as 2*s + 1, tells its symbol's example.
    const std::vector<Symbol> used = SymbolsOf(size);
    if (used.size() != 1) continue;
    const int64_t scale = Coefficient(size, used[0].name).value_or(0);
    if (scale <= 0) continue;
    symbols_.at(used[0].name).typical =
        FloorDiv(SymInt(example) - size.constant_term(), scale).AsConstant();
  }
  inputs_[name] = std::move(sizes);
  return absl::OkStatus();
}

absl::Status Symbols::RequireRange(std::string_view expression,
                                   Interval range) {
  // A range of a size that depends on data matters only with its operator,
  // which is refused by name.
  if (expression.starts_with('u')) return absl::OkStatus();
  std::string condition =
      absl::StrCat(std::max<int64_t>(range.min, 0), " <= ", expression);
  if (range.max != Interval::kNoMax) {
    absl::StrAppend(&condition, " <= ", range.max);
  }
  return RequireGuard(condition);
}

absl::Status Symbols::RequireGuard(std::string_view python) {
  const auto comparisons = ParseCondition(python, [&](std::string_view name) {
    return name.starts_with("L[") ? FindInputSize(name) : Find(name);
  });
  if (!comparisons.ok()) return Inexpressible(python);
  for (const Comparison& comparison : *comparisons) {
    if (!Require(comparison)) return Inexpressible(python);
  }
  return absl::OkStatus();
}

absl::StatusOr<SymInt> Symbols::Parse(std::string_view expression) const {
  return ParseSize(expression,
                   [&](std::string_view name) { return Find(name); });
}

absl::StatusOr<SymInt> Symbols::Find(std::string_view name) const {
  const auto found = symbols_.find(name);
  if (found != symbols_.end()) return found->second;
  return Unsupported("sizes that depend on data are not supported");
}

// The exporter names the input at L['a'][0].key "a_0_key", and numbers a name
// that is taken. In that case there is no telling which input is meant.
absl::StatusOr<SymInt> Symbols::FindInputSize(std::string_view source) const {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(source.substr(1), ".size()[");
  const std::vector<std::string_view> keys =
      absl::StrSplit(parts.first, absl::ByAnyChar("[]'."), absl::SkipEmpty());
  const std::string name = absl::AsciiStrToLower(absl::StrJoin(keys, "_"));
  const auto input = inputs_.find(name);
  size_t axis = 0;
  if (input == inputs_.end() || inputs_.contains(name + "_1") ||
      !absl::SimpleAtoi(absl::StripSuffix(parts.second, "]"), &axis) ||
      axis >= input->second.size()) {
    return Invalid(source, " is no size of an input");
  }
  return Parse(input->second[axis].expression);
}

bool Symbols::Implies(const Comparison& comparison) const {
  const Bindings current(symbols_.begin(), symbols_.end());
  const SymInt value = Substitute(comparison.value, current);
  if (!value.valid()) return false;
  switch (comparison.kind) {
    case Comparison::Kind::kZero:
      return value.Bounds() == Interval{0, 0};
    case Comparison::Kind::kNonZero:
      return !value.Bounds().Contains(0);
    case Comparison::Kind::kNonNegative:
      return value.Bounds().min >= 0;
  }
  return false;
}

// Tries each constant modulus in the comparison as a divisor of each symbol.
bool Symbols::RequireMultiple(const Comparison& comparison) {
  for (const Term& term : comparison.value.terms()) {
    const int64_t modulus = term.factors[0]->rhs.AsConstant().value_or(0);
    for (const Symbol& used : SymbolsOf(comparison.value)) {
      Symbol& symbol = symbols_.at(used.name);
      if (modulus < 2 || symbol.typical.value_or(1) % modulus != 0) continue;
      const int64_t before =
          std::exchange(symbol.divisor, std::lcm(symbol.divisor, modulus));
      if (Implies(comparison)) return true;
      symbol.divisor = before;
    }
  }
  return false;
}

// Moves `bound` toward `limit` by bisection, while the comparison follows.
void Symbols::Widen(int64_t& bound, int64_t limit,
                    const Comparison& comparison) {
  int64_t good = std::exchange(bound, limit);
  if (Implies(comparison)) return;
  while ((bound = std::midpoint(good, limit)) != good) {
    (Implies(comparison) ? good : limit) = bound;
  }
}

bool Symbols::Require(const Comparison& comparison) {
  if (Implies(comparison)) return true;
  if (comparison.kind == Comparison::Kind::kZero) {
    return RequireMultiple(comparison);
  }
  // Start from the example, where the guard is known to hold, and grow.
  std::vector<std::pair<Interval*, Interval>> limits;
  for (const Symbol& used : SymbolsOf(comparison.value)) {
    Symbol& symbol = symbols_.at(used.name);
    if (!symbol.typical) return false;
    limits.emplace_back(&symbol.range, symbol.range);
    symbol.range = {*symbol.typical, *symbol.typical};
  }
  if (!Implies(comparison)) return false;
  for (auto& [range, limit] : limits) Widen(range->max, limit.max, comparison);
  for (auto& [range, limit] : limits) Widen(range->min, limit.min, comparison);
  return std::ranges::all_of(limits, [](const auto& entry) {
    return entry.first->min < entry.first->max;
  });
}

}  // namespace polyloom::torch
