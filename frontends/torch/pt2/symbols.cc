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

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

std::optional<SymInt> IntegerOf(const Scalar& x) {
  if (x.op() == ScalarOp::kIndex) return x.index();
  if (x.op() != ScalarOp::kLiteral || IsFloat(x.dtype())) return std::nullopt;
  return x.literal().AsInt();
}

// The bounds of `value` while `symbol` is in `range`.
Interval BoundsWithin(const SymInt& value, Symbol symbol, Interval range) {
  symbol.range = range;
  const SymInt narrowed = Substitute(value, {{symbol.name, symbol}});
  return narrowed.valid() ? narrowed.Bounds() : Interval();
}

// The bound nearest to `limit` that `holds`, starting from one that does.
int64_t Bisect(int64_t good, int64_t limit,
               absl::FunctionRef<bool(int64_t)> holds) {
  if (holds(limit)) return limit;
  for (int64_t middle = 0; (middle = std::midpoint(good, limit)) != good;) {
    (holds(middle) ? good : limit) = middle;
  }
  return good;
}

}  // namespace

absl::Status Symbols::Declare(const Size& size, Interval range) {
  const auto declare = [&](std::string_view name) -> absl::StatusOr<SymInt> {
    Symbol& symbol = symbols_[std::string(name)];
    symbol.name = name;
    symbol.range.min = std::max(symbol.range.min, range.min);
    return symbol;
  };
  ASSIGN_OR_RETURN(const SymInt value, ParseSize(size.expression, declare));
  // A derived dimension, such as 2*s + 1, tells its symbol's example.
  const std::vector<Symbol> used = SymbolsOf(value);
  if (used.size() != 1) return absl::OkStatus();
  const int64_t scale = Coefficient(value, used[0].name).value_or(0);
  if (scale > 0) {
    symbols_.at(used[0].name).typical =
        FloorDiv(size.example - SymInt(value.constant_term()), scale)
            .AsConstant();
  }
  return absl::OkStatus();
}

absl::Status Symbols::AddInput(const std::string& name,
                               std::vector<Size> sizes) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    RETURN_IF_ERROR(Declare(sizes[axis], {.min = 0}));
    expressions_[absl::StrCat(name, ".", axis)] =
        std::move(sizes[axis].expression);
  }
  return absl::OkStatus();
}

absl::Status Symbols::AddInteger(const std::string& name, Size value) {
  RETURN_IF_ERROR(Declare(value, {}));
  has_integers_ = true;
  expressions_[name + "."] = std::move(value.expression);
  return absl::OkStatus();
}

absl::Status Symbols::RequireRange(std::string_view expression,
                                   Interval range) {
  // PyTorch's stand-ins for infinity.
  if (range.max == Interval::kNoMax - 1) range.max = Interval::kNoMax;
  if (range.min <= Interval::kNoMin + 2) range.min = Interval::kNoMin;
  const absl::StatusOr<SymInt> size = Parse(expression);
  // Of a float, or of a symbol that the program no longer has.
  if (!size.ok()) return absl::OkStatus();
  if (const Symbol* bare = size->AsSymbol()) {
    Interval& own = symbols_.try_emplace(bare->name, *bare).first->second.range;
    own = {std::max(own.min, range.min), std::min(own.max, range.max)};
    if (!own.empty()) return absl::OkStatus();
    return Invalid("the size ", expression, " has no possible value");
  }
  // The program has assertions for what depends on data.
  if (absl::StrContains(expression, 'u')) return absl::OkStatus();
  if (range.min != Interval::kNoMin) {
    RETURN_IF_ERROR(RequireGuard(absl::StrCat(expression, " >= ", range.min)));
  }
  if (range.max == Interval::kNoMax) return absl::OkStatus();
  return RequireGuard(absl::StrCat(expression, " <= ", range.max));
}

absl::Status Symbols::RequireGuard(std::string_view python) {
  const absl::StatusOr<Scalar> condition = ParseGuard(python);
  if (!condition.ok()) {
    return Unsupported(
        "the program was traced under the condition `", python,
        "`, which cannot be checked: ", condition.status().message());
  }
  guards_.emplace_back(python);
  Absorb(*condition);
  return absl::OkStatus();
}

std::vector<SizeGuard> Symbols::Guards() const {
  const Scalar always = Scalar::Of(Literal::Int(DType::kBool, 1));
  const Scalar never = Scalar::Of(Literal::Int(DType::kBool, 0));
  std::vector<SizeGuard> open;
  for (const std::string& python : guards_) {
    const Scalar condition = ParseGuard(python).value_or(never);
    if (condition == always) continue;
    open.push_back({condition, absl::StrCat("the inputs must satisfy `", python,
                                            "`, as when they were traced")});
  }
  return open;
}

absl::StatusOr<SymInt> Symbols::Parse(std::string_view expression) const {
  return ParseSize(expression,
                   [&](std::string_view name) { return Find(name); });
}

absl::StatusOr<Scalar> Symbols::ParseGuard(std::string_view python) const {
  return ParseCondition(python, [&](std::string_view name) {
    return name.starts_with("L[") ? FindInputSize(name) : Find(name);
  });
}

absl::StatusOr<SymInt> Symbols::Find(std::string_view name) const {
  const auto found = symbols_.find(name);
  if (found != symbols_.end()) return found->second;
  if (name.starts_with('u')) return Symbol{.name = std::string(name)};
  return Invalid("no input has the size ", name);
}

// The exporter names the input at L['a'][0].key "a_0_key", and numbers a name
// that is taken. In that case there is no telling which input is meant.
absl::StatusOr<SymInt> Symbols::FindInputSize(std::string_view source) const {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(source.substr(1), ".size()[");
  const std::vector<std::string_view> keys =
      absl::StrSplit(parts.first, absl::ByAnyChar("[]'."), absl::SkipEmpty());
  const std::string name = absl::AsciiStrToLower(absl::StrJoin(keys, "_"));
  const auto found = expressions_.find(
      absl::StrCat(name, ".", absl::StripSuffix(parts.second, "]")));
  if (found == expressions_.end() || expressions_.contains(name + "_1.0")) {
    return Invalid(source, " is no size of an input");
  }
  return Parse(found->second);
}

void Symbols::Absorb(const Scalar& condition) {
  using enum ScalarOp;
  if (condition.op() == kAnd) {
    for (const Scalar& part : condition.operands()) Absorb(part);
    return;
  }
  const bool negated = condition.op() == kNot;
  const Scalar& comparison = negated ? condition.operands()[0] : condition;
  const ScalarOp op = comparison.op();
  if (op != kEq && (negated || (op != kLt && op != kLe))) return;
  const std::optional<SymInt> a = IntegerOf(comparison.operands()[0]);
  const std::optional<SymInt> b = IntegerOf(comparison.operands()[1]);
  if (!a || !b) return;
  if (op != kEq) {
    AbsorbRange(*b - *a - (op == kLt ? 1 : 0));
  } else if (!negated) {
    AbsorbMultiple(*a - *b);
    AbsorbRange(*a - *b);
    AbsorbRange(*b - *a);
  } else if (*b == 0 || *b == 1) {
    // That is how tracing says that a size is at least 2.
    AbsorbRange(*a - *b - 1);
  }
}

// Tries each constant modulus as a divisor of each symbol.
void Symbols::AbsorbMultiple(const SymInt& zero) {
  for (const Term& term : zero.terms()) {
    const int64_t modulus = term.factors[0]->rhs.AsConstant().value_or(0);
    for (const Symbol& used : SymbolsOf(zero)) {
      const auto found = symbols_.find(used.name);
      if (modulus < 2 || used.typical.value_or(1) % modulus != 0) continue;
      Symbol symbol = found->second;
      symbol.divisor = std::lcm(symbol.divisor, modulus);
      if (Substitute(zero, {{symbol.name, symbol}}) != 0) continue;
      if (symbol.range.min > 0) {
        symbol.range.min = RoundUp(symbol.range.min, symbol.divisor);
      }
      found->second = std::move(symbol);
      return;
    }
  }
}

// Grows a range from the example, and keeps it if no size outside it would do.
void Symbols::AbsorbRange(const SymInt& non_negative) {
  const std::vector<Symbol> used = SymbolsOf(non_negative);
  if (used.size() != 1 || !used[0].typical) return;
  Symbol& symbol = symbols_.at(used[0].name);
  const auto holds = [&](int64_t min, int64_t max) {
    return BoundsWithin(non_negative, symbol, {min, max}).min >= 0;
  };
  const auto fails = [&](int64_t min, int64_t max) {
    return BoundsWithin(non_negative, symbol, {min, max}).max < 0;
  };
  const int64_t example = *symbol.typical;
  if (!holds(example, example)) return;
  const auto [least, most] = symbol.range;
  const int64_t max =
      Bisect(example, most, [&](int64_t end) { return holds(example, end); });
  const int64_t min =
      Bisect(example, least, [&](int64_t begin) { return holds(begin, max); });
  // Nothing would compare an int that is an input with a constant size.
  if (min == max && has_integers_) return;
  if (min > least && fails(least, min - 1)) symbol.range.min = min;
  if (max < most && fails(max + 1, most)) symbol.range.max = max;
}

}  // namespace polyloom::torch
