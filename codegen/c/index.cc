#include "codegen/c/index.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace polyloom::c {
namespace {

using Kind = Atom::Kind;

constexpr double kMostNarrow = std::numeric_limits<int32_t>::max();
constexpr double kWide = std::numeric_limits<double>::infinity();

double Magnitude(const Function& function, const SymInt& index);

// A bound on the absolute value, or kWide unless all steps suit an int32_t.
double Magnitude(const Function& function, const Atom& atom) {
  if (atom.kind == Kind::kSymbol) {
    if (!function.IsNarrow(atom.symbol)) return kWide;
    const auto [min, max] = atom.symbol.range;
    return std::min(kMostNarrow, std::max(std::fabs(min), std::fabs(max)));
  }
  const double lhs = Magnitude(function, atom.lhs);
  const double rhs = Magnitude(function, atom.rhs);
  if (lhs == kWide || rhs == kWide) return kWide;
  if (atom.kind == Kind::kMod) return rhs;
  if (atom.kind != Kind::kFloorDiv) return std::max(lhs, rhs);
  return atom.rhs.AsConstant() ? std::ceil(lhs / rhs) : lhs;
}

double Magnitude(const Function& function, const SymInt& index) {
  double sum = std::fabs(index.constant_term());
  for (const Term& term : index.terms()) {
    double product = std::fabs(term.coefficient);
    for (const auto& atom : term.factors) {
      product *= std::max(1.0, Magnitude(function, *atom));
    }
    sum += product;
  }
  if (sum > kMostNarrow) return kWide;
  return sum;
}

template <typename Expression>
bool IsNarrow(const Function& function, const Expression& expression) {
  return function.prelude().is_cuda() &&
         Magnitude(function, expression) != kWide;
}

Code PrintAtom(Function& function, const Atom& atom) {
  if (atom.kind == Kind::kSymbol) return {function.NameOf(atom.symbol)};
  const Code lhs = PrintIndex(function, atom.lhs);
  const Code rhs = PrintIndex(function, atom.rhs);
  // C rounds towards zero, which here is down.
  if ((atom.kind == Kind::kFloorDiv || atom.kind == Kind::kMod) &&
      atom.lhs.Bounds().min >= 0 && atom.rhs.Bounds().min > 0) {
    return Infix(lhs, atom.kind == Kind::kMod ? "%" : "/", rhs);
  }
  if (const int64_t modulus = atom.rhs.AsConstant().value_or(0);
      atom.kind == Kind::kMod && modulus > 0 &&
      std::has_single_bit(static_cast<uint64_t>(modulus))) {
    return Infix(lhs, "&", PrintIndex(function, SymInt(modulus - 1)));
  }
  const DType dtype = IsNarrow(function, atom) ? DType::kInt32 : DType::kInt64;
  return Call(AtomHelper(function.prelude(), atom.kind, dtype), {lhs, rhs});
}

bool IsSubtracted(int64_t value) {
  return value < 0 && value != Interval::kNoMin;
}

struct Summand {
  bool is_subtracted;
  int64_t magnitude;
  Code product;
};

Summand PrintTerm(Function& function, const Term& term, bool is_wide) {
  const bool minus = IsSubtracted(term.coefficient);
  const int64_t magnitude = minus ? -term.coefficient : term.coefficient;
  std::vector<Code> factors;
  for (const auto& atom : term.factors) {
    const Code factor = PrintAtom(function, *atom);
    factors.push_back(is_wide && IsNarrow(function, *atom)
                          ? CastTo("int64_t", factor)
                          : factor);
  }
  std::ranges::sort(factors, {}, &Code::text);
  if (magnitude != 1) factors.insert(factors.begin(), Integer(magnitude));
  Code product = factors.front();
  for (size_t i = 1; i < factors.size(); ++i) {
    product = Infix(product, "*", factors[i]);
  }
  return {minus, magnitude, product};
}

// As "i >= 1" or "i <= 5", rather than "i - 1 >= 0" or "-i + 5 >= 0".
Code PrintCondition(Function& function, const SymInt& non_negative) {
  const bool falls = non_negative.terms().front().coefficient < 0;
  const SymInt rising = falls ? -non_negative : non_negative;
  const SymInt bound = -SymInt(rising.constant_term());
  const Code left = PrintIndex(function, rising + bound);
  return Infix(left, falls ? "<=" : ">=", PrintIndex(function, bound));
}

Code PrintSum(Function& function, const SymInt& index, bool is_wide) {
  CHECK(index.valid());
  std::vector<Summand> summands;
  for (const Term& term : index.terms()) {
    summands.push_back(PrintTerm(function, term, is_wide));
  }
  // Outer strides come first. Unlike the order of terms(), this one does not
  // depend on the names of iterators in an anonymous function.
  std::ranges::sort(summands, [](const Summand& a, const Summand& b) {
    return std::tie(a.is_subtracted, b.magnitude, a.product.text) <
           std::tie(b.is_subtracted, a.magnitude, b.product.text);
  });
  std::optional<Code> sum;
  for (const auto& [minus, magnitude, product] : summands) {
    if (sum) {
      sum = Infix(*sum, minus ? "-" : "+", product);
    } else {
      sum = minus ? Prefix("-", product) : product;
    }
  }
  const int64_t constant = index.constant_term();
  if (!sum) return Integer(constant);
  if (IsSubtracted(constant)) return Infix(*sum, "-", Integer(-constant));
  return constant == 0 ? *sum : Infix(*sum, "+", Integer(constant));
}

}  // namespace

Code PrintIndex(Function& function, const SymInt& index) {
  return PrintSum(function, index, !IsNarrow(function, index));
}

Code PrintWideIndex(Function& function, const SymInt& index) {
  if (!IsNarrow(function, index)) return PrintIndex(function, index);
  return CastTo("int64_t", PrintIndex(function, index));
}

Code PrintPredicate(Function& function, const Predicate& predicate) {
  if (predicate.always()) return {"true"};
  if (predicate.never()) return {"false"};
  std::vector<Code> conditions;
  for (const SymInt& condition : predicate.conditions()) {
    conditions.push_back(PrintCondition(function, condition));
  }
  if (conditions.size() == 1) return conditions.front();
  return {absl::StrJoin(conditions, " && "), Precedence::kLoose};
}

std::string AtomHelper(Prelude& prelude, Atom::Kind kind, DType dtype) {
  const auto define = [&](std::string_view stem, const char* body) {
    const Type index = {dtype};
    return prelude.Helper(
        absl::StrCat(stem, dtype == DType::kInt64 ? "" : "32"), index,
        {index, index}, [&] { return body; });
  };
  CHECK(kind != Kind::kSymbol);
  if (kind == Kind::kMin) return define("min", "return a < b ? a : b;");
  if (kind == Kind::kMax) return define("max", "return a < b ? b : a;");
  // A C compiler moves a division out of a loop only if it is under no branch.
  if (kind == Kind::kFloorDiv) {
    return define("floor_div",
                  "const bool traps = (b == 0) | (b == -1);\n"
                  "a = traps ? (int64_t)((uint64_t)a * b) : a;\n"
                  "b = traps ? 1 : b;\n"
                  "return a / b - ((a % b != 0) & ((a < 0) != (b < 0)));");
  }
  return define("floor_mod",
                "b = ((b == 0) | (b == -1)) ? 1 : b;\n"
                "a %= b;\n"
                "return ((a != 0) & ((a < 0) != (b < 0))) ? a + b : a;");
}

}  // namespace polyloom::c
