#include "frontends/torch/pt2/size_expression.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

constexpr int kDeepestNesting = 200;
constexpr int64_t kHighestPower = 16;

std::optional<SymInt> Power(const SymInt& base, const SymInt& exponent) {
  const int64_t count = exponent.AsConstant().value_or(-1);
  if (count < 0 || count > kHighestPower) return std::nullopt;
  return Product(std::vector(count, base));
}

std::optional<SymInt> ApplyFunction(std::string_view name,
                                    const std::vector<SymInt>& operands) {
  const auto fold = [&](SymInt (*combine)(const SymInt&, const SymInt&)) {
    return std::accumulate(operands.begin() + 1, operands.end(), operands[0],
                           combine);
  };
  if (name == "Add") return fold(polyloom::operator+);
  if (name == "Mul") return fold(polyloom::operator*);
  if (name == "Min" || name == "min") return fold(Min);
  if (name == "Max" || name == "max") return fold(Max);
  if (name == "Integer" && operands.size() == 1) return operands[0];
  if (operands.size() != 2) return std::nullopt;
  if (name == "FloorDiv" || name == "CleanDiv") return fold(FloorDiv);
  if (name == "Mod" || name == "PythonMod") return fold(Mod);
  if (name == "Pow") return Power(operands[0], operands[1]);
  return std::nullopt;
}

// Recursive descent, with Python's precedence.
class Parser {
 public:
  Parser(std::string_view text, SizeLookup lookup)
      : text_(text), rest_(text), lookup_(lookup) {}

  absl::StatusOr<SymInt> Sum() {
    ASSIGN_OR_RETURN(SymInt sum, Term());
    for (bool plus = false; (plus = Take("+")) || Take("-");) {
      ASSIGN_OR_RETURN(const SymInt term, Term());
      sum = plus ? sum + term : sum - term;
    }
    if (!sum.valid()) return Unknown();
    return sum;
  }

  absl::Status Comparisons(std::vector<Comparison>& all) {
    using Kind = Comparison::Kind;
    ASSIGN_OR_RETURN(SymInt left, Sum());
    do {
      const std::string_view op = TakeAny({"==", "!=", "<=", ">=", "<", ">"});
      if (op.empty()) return Unknown();
      ASSIGN_OR_RETURN(const SymInt right, Sum());
      const SymInt excess = op[0] == '<' ? right - left : left - right;
      const Kind kind = op == "=="   ? Kind::kZero
                        : op == "!=" ? Kind::kNonZero
                                     : Kind::kNonNegative;
      all.push_back({op.size() == 1 ? excess - 1 : excess, kind});
      left = right;
    } while (!AtEnd());
    return absl::OkStatus();
  }

  bool AtEnd() const { return absl::StripAsciiWhitespace(rest_).empty(); }

  absl::Status Unknown() const {
    return Unsupported("the size expression `", text_, "` is not supported");
  }

 private:
  absl::StatusOr<SymInt> Term() {
    ASSIGN_OR_RETURN(SymInt term, Factor());
    for (std::string_view op; !(op = TakeAny({"*", "//", "%"})).empty();) {
      ASSIGN_OR_RETURN(const SymInt factor, Factor());
      term = op == "*"    ? term * factor
             : op == "//" ? FloorDiv(term, factor)
                          : Mod(term, factor);
    }
    return term;
  }

  absl::StatusOr<SymInt> Factor() {
    if (++depth_ > kDeepestNesting) return Unknown();
    const bool negated = Take("-");
    ASSIGN_OR_RETURN(std::optional<SymInt> value,
                     negated ? Factor() : Primary());
    if (Take("**")) {
      ASSIGN_OR_RETURN(const SymInt exponent, Factor());
      value = Power(*value, exponent);
    }
    if (!value) return Unknown();
    --depth_;
    return negated ? -*value : *value;
  }

  absl::StatusOr<SymInt> Primary() {
    if (Take("(")) {
      ASSIGN_OR_RETURN(SymInt inner, Sum());
      if (!Take(")")) return Unknown();
      return inner;
    }
    if (Take("Symbol('")) {
      const std::string_view arguments = TakeThrough(")");
      return lookup_(arguments.substr(0, arguments.find('\'')));
    }
    if (rest_.starts_with("L[")) {
      const char* begin = rest_.data();
      if (TakeThrough("()[").empty() || TakeThrough("]").empty()) {
        return Unknown();
      }
      return lookup_({begin, rest_.data()});
    }
    const std::string_view word(
        rest_.begin(), std::ranges::find_if_not(rest_, absl::ascii_isalnum));
    rest_.remove_prefix(word.size());
    if (word.empty()) return Unknown();
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) return number;
    return Take("(") ? Function(word) : lookup_(word);
  }

  absl::StatusOr<SymInt> Function(std::string_view name) {
    std::vector<SymInt> operands;
    do {
      ASSIGN_OR_RETURN(operands.emplace_back(), Sum());
    } while (Take(","));
    const std::optional<SymInt> value = ApplyFunction(name, operands);
    if (!value || !Take(")")) return Unknown();
    return *value;
  }

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  // These two return the empty string if there is no match.
  std::string_view TakeAny(const std::vector<std::string_view>& tokens) {
    for (const std::string_view token : tokens) {
      if (Take(token)) return token;
    }
    return "";
  }
  std::string_view TakeThrough(std::string_view last) {
    const size_t position = rest_.find(last);
    if (position == std::string_view::npos) return "";
    const std::string_view taken = rest_.substr(0, position + last.size());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view text_;
  std::string_view rest_;
  SizeLookup lookup_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<SymInt> ParseSize(std::string_view text, SizeLookup lookup) {
  Parser parser(text, lookup);
  ASSIGN_OR_RETURN(SymInt size, parser.Sum());
  if (!parser.AtEnd()) return parser.Unknown();
  return size;
}

absl::StatusOr<std::vector<Comparison>> ParseCondition(std::string_view text,
                                                       SizeLookup lookup) {
  std::vector<Comparison> all;
  for (const std::string_view part : absl::StrSplit(text, " and ")) {
    RETURN_IF_ERROR(Parser(part, lookup).Comparisons(all));
  }
  return all;
}

}  // namespace polyloom::torch
