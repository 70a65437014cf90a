#ifndef POLYLOOM_CODEGEN_C_ESCAPE_H_
#define POLYLOOM_CODEGEN_C_ESCAPE_H_

// The three ways in which users' text enters C. None lets it become code.

#include <string>
#include <string_view>

namespace polyloom::c {

// An identifier that resembles `name`, and is no keyword, macro or type of C or
// C++. It never starts with "pl_", "polyloom" or "omp_", which are for the
// printers and the runtime.
std::string Identifier(std::string_view name);

// Text for a `//` comment.
std::string CommentText(std::string_view text);

// A string literal, with its quotes, that holds exactly `bytes`.
std::string StringLiteral(std::string_view bytes);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_ESCAPE_H_
