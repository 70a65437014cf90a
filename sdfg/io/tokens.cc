#include "sdfg/io/tokens.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

bool IsWordPart(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '$';
}

bool IsNumber(std::string_view token) {
  return !token.empty() && absl::ascii_isdigit(token.front());
}

// The length of the token or comment that `text` starts with.
size_t TokenLength(std::string_view text) {
  if (text.front() == '#') return text.find('\n');
  size_t end = 1;
  if (text.front() == '"') {
    while (end < text.size() && text[end] != '"') {
      end += text[end] == '\\' ? 2 : 1;
    }
    return end + 1;
  }
  if (IsWordPart(text.front())) {
    const auto is_exponent_sign = [&] {
      return IsNumber(text) && text[end - 1] == 'e' &&
             (text[end] == '-' || text[end] == '+');
    };
    while (end < text.size() && (IsWordPart(text[end]) || is_exponent_sign())) {
      ++end;
    }
    return end;
  }
  for (const char* pair : {"//", "&&", "==", "!=", "<=", ">=", "->"}) {
    if (text.starts_with(pair)) return 2;
  }
  return 1;
}

}  // namespace

Tokens::Tokens(std::string_view text) : text_(text) {
  while (!(text = absl::StripLeadingAsciiWhitespace(text)).empty()) {
    const std::string_view token = text.substr(0, TokenLength(text));
    if (token.front() != '#') tokens_.push_back(token);
    text.remove_prefix(token.size());
  }
}

void Tokens::Fail(std::string_view message) {
  if (!status_.ok()) return;
  if (Peek().empty()) {
    status_ = Invalid("at the end: ", message);
    return;
  }
  const auto line = 1 + std::count(text_.data(), Peek().data(), '\n');
  status_ = Invalid("line ", line, ", at '", Peek(), "': ", message);
  tokens_.clear();
}

std::string_view Tokens::Peek(size_t ahead) const {
  return position_ + ahead < tokens_.size() ? tokens_[position_ + ahead] : "";
}

std::string_view Tokens::Take() {
  const std::string_view token = Peek();
  if (token.empty()) Fail("expected more");
  ++position_;
  return token;
}

bool Tokens::Accept(std::string_view token) {
  if (Peek() != token) return false;
  ++position_;
  return true;
}

bool Tokens::AcceptCall(std::string_view name) {
  return Peek(1) == "(" && Accept(name) && Accept("(");
}

void Tokens::Expect(std::string_view token) {
  if (!Accept(token)) Fail(absl::StrCat("expected '", token, "'"));
}

void Tokens::List(std::string_view close, absl::FunctionRef<void()> element) {
  if (Accept(close)) return;
  do {
    element();
  } while (Accept(","));
  Expect(close);
}

std::string Tokens::Name() {
  const std::string_view token = Peek();
  std::string name(token);
  const bool is_word = !token.empty() && IsWordPart(token.front());
  const bool is_string =
      token.size() >= 2 && token.starts_with('"') && token.ends_with('"') &&
      absl::CUnescape(token.substr(1, token.size() - 2), &name);
  if (!is_word && !is_string) Fail("expected a name");
  Take();
  return name;
}

DType Tokens::Type() {
  const std::optional<DType> dtype = AcceptNamed(DTypeNamed);
  if (!dtype) Fail("expected an element type");
  return dtype.value_or(DType::kFloat32);
}

int64_t Tokens::Integer() { return LiteralOf(DType::kInt64).AsInt(); }

std::optional<DType> Tokens::PeekLiteral() const {
  if (Peek() == "true" || Peek() == "false") return DType::kBool;
  const size_t ahead = Peek() == "-" ? 1 : 0;
  const std::string_view token = Peek(ahead);
  if (token == "inf" || token == "nan") {
    if (Peek(ahead + 1) != "[") return DType::kFloat32;
  }
  if (!IsNumber(token)) return std::nullopt;
  return std::ranges::all_of(token, absl::ascii_isdigit) ? DType::kInt64
                                                         : DType::kFloat32;
}

Literal Tokens::LiteralOf(DType dtype) {
  std::string text = Accept("-") ? "-" : "";
  text += Peek();
  const auto parse = [&]<typename Stored>(Stored) -> std::optional<Literal> {
    using T = std::conditional_t<HalfType<Stored>, float, Stored>;
    T value{};
    if constexpr (std::is_same_v<T, bool>) {
      if (text != "true" && text != "false") return std::nullopt;
      value = text == "true";
    } else {
      const char* end = text.data() + text.size();
      const auto [stop, error] = std::from_chars(text.data(), end, value);
      if (stop != end || error != std::errc()) return std::nullopt;
    }
    return std::is_floating_point_v<T>
               ? Literal::Float(dtype, static_cast<double>(value))
               : Literal::Int(dtype, static_cast<int64_t>(value));
  };
  const std::optional<Literal> literal = Dispatch(dtype, parse);
  if (!literal) Fail(absl::StrCat("expected a ", polyloom::Name(dtype)));
  Take();
  return literal.value_or(Literal::Int(dtype, 0));
}

}  // namespace polyloom
