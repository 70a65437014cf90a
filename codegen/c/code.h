#ifndef POLYLOOM_CODEGEN_C_CODE_H_
#define POLYLOOM_CODEGEN_C_CODE_H_

// C's syntax: expressions with the parentheses they need, and indented lines.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace polyloom::c {

// From tightest to loosest. Compilers warn of code that relies on the order of
// the operators below comparisons, so these share one level.
enum class Precedence : uint8_t {
  kPrimary,
  kUnary,
  kProduct,
  kSum,
  kComparison,
  kLoose,
};

// An expression.
struct Code {
  std::string text;
  Precedence precedence = Precedence::kPrimary;

  // The text, in parentheses if it binds looser than `loosest`.
  std::string Within(Precedence loosest) const;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Code& code) {
    sink.Append(code.text);
  }
};

Code Integer(int64_t value);
Code Call(std::string_view function, absl::Span<const Code> arguments);
Code Prefix(std::string_view op, const Code& operand);
Code Infix(const Code& left, std::string_view op, const Code& right);
Code Conditional(const Code& condition, const Code& if_true,
                 const Code& if_false);
Code CastTo(std::string_view type, const Code& operand);

// Collects lines, indented by the blocks that they are in.
class Writer {
 public:
  explicit Writer(int depth = 0) : depth_(depth) {}

  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    Append(absl::StrCat(pieces...));
  }
  // Starts a block behind `pieces`.
  template <typename... Pieces>
  void Open(const Pieces&... pieces) {
    Line(pieces..., sizeof...(pieces) == 0 ? "{" : " {");
    ++depth_;
  }
  void Else();
  void Close();

  const std::string& text() const { return text_; }

 private:
  void Append(std::string_view line);

  std::string text_;
  int depth_;
};

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_CODE_H_
