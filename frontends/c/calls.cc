#include "frontends/c/calls.h"

#include <algorithm>
#include <string>

#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

constexpr int kMostStatements = 96;
constexpr int kMostCalls = 6;

// The region's call names the globals of `callee`, from inside `function`.
bool SeesItsGlobals(const Function& function, const Function& callee) {
  return !AnyPart(callee.body, [&](const Expr& part) {
    const Variable* root = part.variable;
    while (root != nullptr && root->parent != nullptr) root = root->parent;
    return root != nullptr && !root->is_automatic &&
           (callee.body.range.begin > function.body.range.begin ||
            callee.scope != function.scope ||
            std::ranges::any_of(
                function.local_names, [&](const std::string& name) {
                  return root->text == name ||
                         (!root->name.empty() && root->name.starts_with(name));
                }));
  });
}

}  // namespace

bool IsSmallAndPlain(const Function& callee) {
  int statements = 0;
  int calls = 0;
  return callee.may_be_inlined && callee.body.problem.empty() &&
         std::ranges::none_of(callee.parameters, &Variable::escapes) &&
         !AnyStatement(callee.body,
                       [&](const Stmt& stmt) {
                         return ++statements > kMostStatements ||
                                stmt.kind == Stmt::Kind::kOpenMp;
                       }) &&
         !AnyPart(callee.body, [&](const Expr& part) {
           return part.callee != nullptr && ++calls > kMostCalls;
         });
}

bool MayInline(const Expr& call, const Function& function,
               absl::Span<const Function* const> callees) {
  const Function& callee = *call.callee;
  // A call in a later argument might overwrite the parameters before it.
  const auto calls = [](const Expr& argument) {
    return AnyPart(argument,
                   [](const Expr& part) { return part.callee != nullptr; });
  };
  return callees.size() < kDeepestCalls && &callee != &function &&
         std::ranges::count(callees, &callee) == 0 && IsSmallAndPlain(callee) &&
         SeesItsGlobals(function, callee) &&
         (call.operands.empty() ||
          std::none_of(call.operands.begin() + 1, call.operands.end(), calls));
}

bool MayReturn(const Stmt& stmt) {
  return AnyStatement(stmt, [](const Stmt& inner) {
    return inner.kind == Stmt::Kind::kReturn;
  });
}

bool MustReturn(const Stmt& stmt) {
  return stmt.kind == Stmt::Kind::kReturn ||
         (stmt.kind == Stmt::Kind::kBlock &&
          std::ranges::any_of(stmt.children, MustReturn)) ||
         (stmt.kind == Stmt::Kind::kIf &&
          std::ranges::all_of(stmt.children, MustReturn));
}

}  // namespace polyloom::c_frontend
