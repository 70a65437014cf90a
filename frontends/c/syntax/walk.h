#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_WALK_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_WALK_H_

#include <algorithm>

#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Whether `test` holds for an expression in or below the first argument.
template <typename Test>
bool AnyPart(const Expr& expr, const Test& test) {
  return test(expr) || std::ranges::any_of(expr.operands, [&](const Expr& e) {
           return AnyPart(e, test);
         });
}
template <typename Test>
bool AnyPart(const Stmt& stmt, const Test& test) {
  const auto within = [&](const auto& part) { return AnyPart(part, test); };
  return std::ranges::any_of(stmt.expressions, within) ||
         std::ranges::any_of(stmt.children, within);
}

template <typename Tree, typename Visit>
void ForEachPart(const Tree& tree, const Visit& visit) {
  AnyPart(tree, [&](const Expr& part) { return visit(part), false; });
}

// Whether `test` holds for `stmt` or a statement below it.
template <typename Test>
bool AnyStatement(const Stmt& stmt, const Test& test) {
  return test(stmt) || std::ranges::any_of(stmt.children, [&](const Stmt& s) {
           return AnyStatement(s, test);
         });
}

// The variable that `expr` assigns as a whole, or null.
inline const Variable* AssignedBy(const Expr& expr) {
  return expr.kind == Expr::Kind::kAssign ? expr.operands[0].variable : nullptr;
}

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_WALK_H_
