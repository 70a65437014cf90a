#include "codegen/c/code.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/str_join.h"

namespace polyloom::c {

using enum Precedence;

std::string Code::Within(Precedence loosest) const {
  return precedence <= loosest ? text : absl::StrCat("(", text, ")");
}

Code Integer(int64_t value) {
  // C has no negative literals, and this one's magnitude does not fit.
  if (value == std::numeric_limits<int64_t>::min()) return {"INT64_MIN"};
  return {absl::StrCat(value), value < 0 ? kUnary : kPrimary};
}

Code Call(std::string_view function, absl::Span<const Code> arguments) {
  return {absl::StrCat(function, "(", absl::StrJoin(arguments, ", "), ")")};
}

Code Prefix(std::string_view op, const Code& operand) {
  // Compilers take `!a == b` for a mistake.
  return {absl::StrCat(op, operand.Within(kPrimary)),
          op == "!" ? kComparison : kUnary};
}

Code Infix(const Code& left, std::string_view op, const Code& right) {
  const auto join = [&](Precedence on_left, Precedence on_right,
                        Precedence result) -> Code {
    return {absl::StrCat(left.Within(on_left), " ", op, " ",
                         right.Within(on_right)),
            result};
  };
  if (op == "*" || op == "/" || op == "%") {
    return join(kProduct, kUnary, kProduct);
  }
  if (op == "+" || op == "-") return join(kSum, kProduct, kSum);
  if (op == "<" || op.ends_with('=')) return join(kSum, kSum, kComparison);
  if (op == "&&" || op == "||") return join(kComparison, kComparison, kLoose);
  return join(kUnary, kUnary, kLoose);
}

Code Conditional(const Code& condition, const Code& if_true,
                 const Code& if_false) {
  return {absl::StrCat(condition.Within(kComparison), " ? ",
                       if_true.Within(kComparison), " : ",
                       if_false.Within(kComparison)),
          kLoose};
}

Code CastTo(std::string_view type, const Code& operand) {
  return {absl::StrCat("(", type, ")", operand.Within(kUnary)), kUnary};
}

void Writer::Else() {
  --depth_;
  Open("} else");
}

void Writer::Close() {
  --depth_;
  Line("}");
}

void Writer::Append(std::string_view line) {
  if (!line.empty() && line.front() != '#') {
    text_.append(2 * static_cast<size_t>(depth_), ' ');
  }
  absl::StrAppend(&text_, line, "\n");
}

}  // namespace polyloom::c
