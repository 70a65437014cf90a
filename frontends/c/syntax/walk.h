#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_WALK_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_WALK_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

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

// Calls `visit` on `stmt` and each statement below it.
template <typename Visit>
void ForEachStatement(const Stmt& stmt, const Visit& visit) {
  AnyStatement(stmt, [&](const Stmt& inner) { return visit(inner), false; });
}

// As the source has it.
inline bool IsLoop(const Stmt& stmt) {
  return (stmt.kind == Stmt::Kind::kFor && !stmt.spells_out_call) ||
         stmt.kind == Stmt::Kind::kDoWhile;
}

inline Expr LoadOf(const Variable& variable) {
  return {Expr::Kind::kLoad,
          {{.kind = Expr::Kind::kVariable, .variable = &variable}},
          variable.kind == Variable::Kind::kScalar
              ? std::optional(variable.dtype)
              : std::nullopt};
}

inline Expr IntegerLiteral(DType dtype, int64_t value) {
  return {.kind = Expr::Kind::kLiteral,
          .dtype = dtype,
          .literal = Literal::Int(dtype, value)};
}

// Replaces each ++ and -- of a variable in `expr` by its value, as far as no
// sequence point lies between. They are to run after it, and go into `steps`.
inline void TakeSteps(Expr& expr, std::vector<Expr>& steps) {
  using enum Expr::Kind;
  if (expr.is_step && AssignedBy(expr) != nullptr) {
    steps.push_back(expr);
    expr =
        expr.is_postfix ? LoadOf(*AssignedBy(expr)) : steps.back().operands[1];
  } else if (expr.kind != kAnd && expr.kind != kOr && expr.kind != kSequence &&
             expr.kind != kConditional && expr.kind != kOpaque) {
    for (Expr& operand : expr.operands) TakeSteps(operand, steps);
  }
}

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_WALK_H_
