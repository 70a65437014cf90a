#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_HIDDEN_LOOPS_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_HIDDEN_LOOPS_H_

// Loops whose counters the source does not show.

#include <optional>
#include <string>

#include "clang/AST/ASTContext.h"
#include "clang/AST/Expr.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Builds `for (size_t count = ..., index = 0; index < count; ++index)`.
class HiddenLoop {
 public:
  // The names of its variables start with `name`.
  HiddenLoop(const clang::ASTContext& context, ExpressionConverter& expressions,
             std::string name, Expr count);

  // The address `first + index`, where `first` is evaluated once.
  Expr ElementFrom(Expr first, clang::QualType element);
  Stmt Around(Stmt body) &&;

 private:
  Expr Declare(const char* role, clang::QualType type, Expr value);

  const clang::ASTContext& context_;
  ExpressionConverter& expressions_;
  std::string name_;
  Stmt start_ = {Stmt::Kind::kDeclaration};
  Expr count_;
  Expr index_;
};

// The loop that a memset or a memcpy of whole numbers amounts to.
std::optional<Stmt> SpellOutCall(const clang::ASTContext& context,
                                 ExpressionConverter& expressions,
                                 const clang::Expr& statement);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_HIDDEN_LOOPS_H_
