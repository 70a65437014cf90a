// The part of ExpressionConverter that reads calls, and inlines the smallest.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "clang/AST/Decl.h"
#include "clang/AST/ExprCXX.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using Kind = Expr::Kind;
using llvm::dyn_cast;

constexpr int kDeepestInlining = 3;

// Null unless the function only returns an expression.
const clang::Expr* Formula(const clang::FunctionDecl& function) {
  const auto* body =
      llvm::dyn_cast_or_null<clang::CompoundStmt>(function.getBody());
  const auto* only = body != nullptr && body->size() == 1
                         ? dyn_cast<clang::ReturnStmt>(body->body_front())
                         : nullptr;
  return only ? only->getRetValue() : nullptr;
}

// In C++, all definitions of an inline function have to be the same.
bool HasOneDefinition(const clang::FunctionDecl& function) {
  return !function.isExternallyVisible() ||
         (function.isInlined() && function.getLangOpts().CPlusPlus);
}

bool StartsFrom(const Variable* variable, const Variable* object) {
  return variable != nullptr &&
         (variable == object || StartsFrom(variable->parent, object));
}

}  // namespace

Expr ExpressionConverter::Call(const clang::CallExpr& call) {
  const clang::FunctionDecl* callee = call.getDirectCallee();
  if (callee == nullptr) return Opaque(call, "it calls through a pointer");
  const std::string reason = "it calls " + callee->getNameAsString();
  if (const auto* method = dyn_cast<clang::CXXMethodDecl>(callee)) {
    std::optional<Expr> value = MethodCall(call, *method);
    return value ? *std::move(value) : Opaque(call, reason);
  }
  if (std::optional<Expr> value = MathCall(call)) return *std::move(value);
  std::vector<Expr> arguments;
  for (const clang::Expr* argument : call.arguments()) {
    arguments.push_back(Convert(argument));
  }
  const Function* own = nullptr;
  if (callee->isDefined(callee) && arguments.size() == callee->getNumParams()) {
    for (unsigned i = 0; i < arguments.size(); ++i) {
      VariableOf(*callee->getParamDecl(i)).sources.push_back(arguments[i]);
    }
    if (std::optional<Expr> value = Inline(*callee, arguments, nullptr)) {
      return *std::move(value);
    }
    if (functions_.contains(callee) && call.isPRValue()) {
      own = functions_.at(callee);
    }
  }
  return {.operands = std::move(arguments), .text = reason, .callee = own};
}

std::optional<Expr> ExpressionConverter::MethodCall(
    const clang::CallExpr& call, const clang::CXXMethodDecl& method) {
  std::vector<const clang::Expr*> operands(call.arg_begin(), call.arg_end());
  if (const auto* named = dyn_cast<clang::CXXMemberCallExpr>(&call)) {
    operands.insert(operands.begin(), named->getImplicitObjectArgument());
  } else if (!llvm::isa<clang::CXXOperatorCallExpr>(call)) {
    return std::nullopt;
  }
  if (!method.isImplicitObjectMemberFunction() || method.isVirtual()) {
    return std::nullopt;
  }
  const clang::Expr* object = Bare(operands[0]);
  const auto arguments = llvm::ArrayRef(operands).drop_front();
  if (std::optional<Expr> value = SequenceCall(method, object, arguments)) {
    return value;
  }
  const clang::FunctionDecl* definition = method.getDefinition();
  if (definition == nullptr || Formula(*definition) == nullptr ||
      arguments.size() != method.getNumParams()) {
    return std::nullopt;
  }
  Variable* named = Object(object);
  const auto [entry, is_new] = inlines_.try_emplace(&call, true);
  if (named == nullptr || !entry->second) return std::nullopt;
  std::vector<Expr> values;
  for (const clang::Expr* argument : arguments)
    values.push_back(Convert(argument));
  std::optional<Expr> value = Inline(*definition, std::move(values), named);
  entry->second = value.has_value();
  return value;
}

// Takes a function that only returns an expression of its parameters, and of
// the members of `object`.
std::optional<Expr> ExpressionConverter::Inline(
    const clang::FunctionDecl& callee, std::vector<Expr> arguments,
    Variable* object) {
  const clang::Expr* formula = Formula(callee);
  const Expr all = {Kind::kSequence, arguments};
  const auto is_plain = [](const clang::ParmVarDecl* parameter) {
    return parameter->getType()->isScalarType();
  };
  if (formula == nullptr || !HasOneDefinition(callee) ||
      !callee.hasPrototype() || inlining_ == kDeepestInlining ||
      !MayRepeat(all) || !std::ranges::all_of(callee.parameters(), is_plain) ||
      doubts_.About(callee)) {
    return std::nullopt;
  }
  const absl::Cleanup restore = [&, outer = std::exchange(arguments_, {}),
                                 outer_object = std::exchange(this_, object)] {
    arguments_ = outer;
    this_ = outer_object;
    --inlining_;
  };
  ++inlining_;
  for (unsigned i = 0; i < arguments.size(); ++i) {
    arguments_[callee.getParamDecl(i)] = Rounded(std::move(arguments[i]));
  }
  Expr value = Convert(formula);
  // The callee's other names may mean something else at the call.
  const auto is_foreign = [&](const Expr& part) {
    return part.variable != nullptr && !StartsFrom(part.variable, object) &&
           !AnyPart(all, [&](const Expr& given) {
             return given.variable == part.variable;
           });
  };
  if (!MayRepeat(value) || AnyPart(value, is_foreign)) return std::nullopt;
  return formula->isPRValue() ? Rounded(std::move(value)) : value;
}

}  // namespace polyloom::c_frontend
