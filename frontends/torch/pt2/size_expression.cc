#include "frontends/torch/pt2/size_expression.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "frontends/torch/aten/numbers.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using Number = absl::StatusOr<Argument>;

constexpr int kDeepestNesting = 200;
// A chain of operators nests too, though the text does not.
constexpr size_t kMostOperands = 8192;
constexpr size_t kLongestQuote = 1000;

// A spelling, and the function of ApplyToNumbers() that it stands for.
using Spelling = std::pair<std::string_view, std::string_view>;

// clang-format off
constexpr auto kSympyFunctions = std::to_array<Spelling>({
    {"Integer", "int"},         {"Identity", "pos"},
    {"Add", "add"},             {"Mul", "mul"},
    {"Min", "min"},             {"Max", "max"},
    {"FloorDiv", "floordiv"},   {"CleanDiv", "floordiv"},
    {"Mod", "mod"},             {"PythonMod", "mod"},
    {"Pow", "pow"},             {"PowByNatural", "pow"},
    {"FloatPow", "pow"},        {"Abs", "abs"},
    {"IntTrueDiv", "truediv"},  {"FloatTrueDiv", "truediv"},
    {"ToFloat", "float"},       {"TruncToInt", "trunc"},
    {"FloorToInt", "floor"},    {"CeilToInt", "ceil"},
    {"RoundToInt", "round"},    {"ceiling", "ceil"},
    {"Eq", "eq"},               {"Ne", "ne"},
});
// clang-format on

std::string_view FunctionNamed(std::string_view word) {
  const auto* found =
      std::ranges::find(kSympyFunctions, word, &Spelling::first);
  if (found != kSympyFunctions.end()) return found->second;
  return absl::StripPrefix(word.substr(word.rfind('.') + 1), "OpaqueUnaryFn_");
}

bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

// Recursive descent, with Python's precedence.
class Parser {
 public:
  Parser(std::string_view text, SizeLookup lookup)
      : text_(text), rest_(text), lookup_(lookup) {}

  Number All() {
    ASSIGN_OR_RETURN(Argument value, Disjunction());
    if (!absl::StripAsciiWhitespace(rest_).empty()) return Unknown();
    return value;
  }

  absl::Status Unknown() const {
    return Unsupported("the size expression `", text_.substr(0, kLongestQuote),
                       "` is not supported");
  }

 private:
  Number Disjunction() {
    return Chain(&Parser::Conjunction, {{"or ", "or"}, {"|", "or"}});
  }
  Number Conjunction() {
    return Chain(&Parser::Comparisons, {{"and ", "and"}, {"&", "and"}});
  }
  Number Sum() { return Chain(&Parser::Term, {{"+", "add"}, {"-", "sub"}}); }
  Number Term() {
    return Chain(
        &Parser::Factor,
        {{"*", "mul"}, {"//", "floordiv"}, {"/", "truediv"}, {"%", "mod"}});
  }

  Number Chain(Number (Parser::*operand)(),
               const std::vector<Spelling>& operators) {
    ASSIGN_OR_RETURN(Argument left, (this->*operand)());
    for (std::string_view function; !(function = TakeAny(operators)).empty();) {
      ASSIGN_OR_RETURN(const Argument right, (this->*operand)());
      ASSIGN_OR_RETURN(left, Apply(function, {left, right}));
    }
    return left;
  }

  Number Comparisons() {
    const bool negated = Take("not ");
    const std::vector<Spelling> operators = {{"==", "eq"}, {"!=", "ne"},
                                             {"<=", "le"}, {">=", "ge"},
                                             {"<", "lt"},  {">", "gt"}};
    ASSIGN_OR_RETURN(Argument left, Sum());
    Argument all = left;
    bool is_first = true;
    for (std::string_view function; !(function = TakeAny(operators)).empty();) {
      ASSIGN_OR_RETURN(const Argument right, Sum());
      ASSIGN_OR_RETURN(const Argument one, Apply(function, {left, right}));
      ASSIGN_OR_RETURN(
          all, std::exchange(is_first, false) ? one : Apply("and", {all, one}));
      left = right;
    }
    return negated ? Apply("not", {all}) : all;
  }

  Number Factor() {
    if (++depth_ > kDeepestNesting) return Unknown();
    const bool negated = Take("-");
    ASSIGN_OR_RETURN(Argument value, negated ? Factor() : Primary());
    if (Take("**")) {
      ASSIGN_OR_RETURN(const Argument exponent, Factor());
      ASSIGN_OR_RETURN(value, Apply("pow", {value, exponent}));
    }
    --depth_;
    return negated ? Apply("neg", {value}) : value;
  }

  Number Primary() {
    if (Take("(")) {
      ASSIGN_OR_RETURN(Argument inner, Disjunction());
      if (!Take(")")) return Unknown();
      return inner;
    }
    if (Take("Symbol('")) return Find(TakeQuotedArgument());
    if (Take("Float('")) {
      double real = 0;
      if (!absl::SimpleAtod(TakeQuotedArgument(), &real)) return Unknown();
      return {{real}};
    }
    if (rest_.starts_with("L[")) return Find(TakeSource());
    if (!rest_.empty() && absl::ascii_isdigit(rest_.front())) return Literal();
    const std::string_view word = TakeWord();
    if (word.empty()) return Unknown();
    if (word == "True" || word == "False") return {{word == "True"}};
    if (!Take("(")) return Find(word);
    Argument::List operands;
    do {
      ASSIGN_OR_RETURN(operands.emplace_back(), Disjunction());
    } while (Take(","));
    if (!Take(")")) return Unknown();
    return Apply(FunctionNamed(word), operands);
  }

  Number Literal() {
    double real = 0;
    const char* end =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), real).ptr;
    const std::string_view digits(rest_.data(), end);
    rest_.remove_prefix(digits.size());
    int64_t integer = 0;
    if (absl::SimpleAtoi(digits, &integer)) return {{SymInt(integer)}};
    return {{real}};
  }

  Number Find(std::string_view name) {
    ASSIGN_OR_RETURN(SymInt size, lookup_(name));
    return {{std::move(size)}};
  }

  Number Apply(std::string_view function, const Argument::List& operands) {
    operands_ += operands.size();
    if (operands_ > kMostOperands) return Unknown();
    Number result = ApplyToNumbers(function, operands);
    return result.ok() ? result : Unknown();
  }

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  // These return the empty string if there is no match.
  std::string_view TakeAny(const std::vector<Spelling>& spellings) {
    for (const auto& [token, function] : spellings) {
      if (Take(token)) return function;
    }
    return "";
  }
  std::string_view TakeThrough(char last) {
    const std::string_view taken = rest_.substr(0, rest_.find(last) + 1);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view TakeWord() {
    const std::string_view word(rest_.begin(),
                                std::ranges::find_if_not(rest_, IsInWord));
    rest_.remove_prefix(word.size());
    return word;
  }
  std::string_view TakeQuotedArgument() {
    const std::string_view arguments = TakeThrough(')');
    return arguments.substr(0, arguments.find('\''));
  }
  // As in "L['batch'].images[0].size()[1]".
  std::string_view TakeSource() {
    const char* begin = rest_.data();
    while (!TakeWord().empty() || absl::ConsumePrefix(&rest_, "()") ||
           (rest_.starts_with('[') && !TakeThrough(']').empty())) {
    }
    return {begin, rest_.data()};
  }

  std::string_view text_;
  std::string_view rest_;
  SizeLookup lookup_;
  int depth_ = 0;
  size_t operands_ = 0;
};

}  // namespace

absl::StatusOr<SymInt> ParseSize(std::string_view text, SizeLookup lookup) {
  Parser parser(text, lookup);
  ASSIGN_OR_RETURN(const Argument value, parser.All());
  if (value.As<SymInt>() == nullptr) return parser.Unknown();
  return *value.As<SymInt>();
}

absl::StatusOr<Scalar> ParseCondition(std::string_view text,
                                      SizeLookup lookup) {
  Parser parser(text, lookup);
  ASSIGN_OR_RETURN(const Argument value, parser.All());
  if (ScalarOf(value).dtype() != DType::kBool) return parser.Unknown();
  return ScalarOf(value);
}

}  // namespace polyloom::torch
