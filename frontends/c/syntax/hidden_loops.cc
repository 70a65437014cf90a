#include "frontends/c/syntax/hidden_loops.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "clang/Basic/Builtins.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;
using llvm::dyn_cast;

Expr Size(int64_t value) { return IntegerLiteral(DType::kUint64, value); }

Expr Assignment(const Variable& variable, Expr value) {
  return {Kind::kAssign, {LoadOf(variable).operands[0], std::move(value)}};
}

// The pointer that became a `void*`.
const clang::Expr* TypedPointer(const clang::Expr* argument) {
  const auto* cast = dyn_cast<clang::CastExpr>(argument->IgnoreParens());
  return cast != nullptr && cast->getType()->isVoidPointerType() &&
                 cast->getSubExpr()->getType()->isPointerType()
             ? TypedPointer(cast->getSubExpr())
             : argument;
}

bool IsZero(const clang::Expr* value, const clang::ASTContext& context) {
  const auto constant = value->getIntegerConstantExpr(context);
  return constant && constant->isZero();
}

bool IsMultiple(const clang::Expr* value, int64_t factor,
                const clang::ASTContext& context) {
  if (const auto constant = value->getIntegerConstantExpr(context)) {
    return constant->getExtValue() % factor == 0;
  }
  const auto* product =
      dyn_cast<clang::BinaryOperator>(value->IgnoreParenImpCasts());
  return factor == 1 ||
         (product != nullptr && product->getOpcode() == clang::BO_Mul &&
          product->getType()->isIntegerType() &&
          (IsMultiple(product->getLHS(), factor, context) ||
           IsMultiple(product->getRHS(), factor, context)));
}

}  // namespace

HiddenLoop::HiddenLoop(const clang::ASTContext& context,
                       ExpressionConverter& expressions, std::string name,
                       Expr count)
    : context_(context),
      expressions_(expressions),
      name_(std::move(name)),
      count_(Declare("_count", context.getSizeType(), std::move(count))),
      index_(Declare("_index", context.getSizeType(), Size(0))) {}

Expr HiddenLoop::Declare(const char* role, clang::QualType type, Expr value) {
  const Variable& variable = expressions_.DeclareHidden(name_ + role, type);
  start_.declared.push_back(&variable);
  start_.expressions.push_back(Assignment(variable, std::move(value)));
  return LoadOf(variable);
}

Expr HiddenLoop::ElementFrom(Expr first, clang::QualType element) {
  return Offset(
      Declare("_first", context_.getPointerType(element), std::move(first)),
      kAdd, index_);
}

Stmt HiddenLoop::Around(Stmt body) && {
  Stmt step = {
      Stmt::Kind::kExpression,
      {Assignment(*index_.operands[0].variable,
                  {Kind::kApply, {index_, Size(1)}, DType::kUint64, kAdd})}};
  return {Stmt::Kind::kFor,
          {{Kind::kApply, {index_, count_}, DType::kInt32, kLt}},
          {std::move(start_), std::move(step), std::move(body)}};
}

std::optional<Stmt> SpellOutCall(const clang::ASTContext& context,
                                 ExpressionConverter& expressions,
                                 const clang::Expr& statement) {
  const auto* call = dyn_cast<clang::CallExpr>(Bare(&statement));
  const clang::FunctionDecl* callee = call ? call->getDirectCallee() : nullptr;
  // Under _FORTIFY_SOURCE they have definitions, which check their sizes.
  if (callee == nullptr || callee->isDefined() || call->getNumArgs() != 3) {
    return std::nullopt;
  }
  const bool copies = callee->getBuiltinID() == clang::Builtin::BImemcpy;
  if (!copies && callee->getBuiltinID() != clang::Builtin::BImemset) {
    return std::nullopt;
  }
  const clang::Expr* to = TypedPointer(call->getArg(0));
  const clang::Expr* from = TypedPointer(call->getArg(1));
  const clang::QualType type = to->getType()->getPointeeType();
  const std::optional<DType> dtype = expressions.DTypeOf(type);
  const auto is_like_target = [&](clang::QualType element) {
    return !element.isVolatileQualified() &&
           context.hasSameUnqualifiedType(element, type);
  };
  if (!dtype || dtype == DType::kBool || type.isVolatileQualified() ||
      !IsMultiple(call->getArg(2), ByteSize(*dtype), context) ||
      !(copies ? is_like_target(from->getType()->getPointeeType())
               : IsZero(from, context))) {
    return std::nullopt;
  }
  HiddenLoop loop(
      context, expressions, callee->getNameAsString(),
      {Kind::kApply,
       {expressions.Convert(call->getArg(2)), Size(ByteSize(*dtype))},
       DType::kUint64,
       kDiv});
  Expr target = loop.ElementFrom(expressions.Convert(to), type);
  Expr value = copies
                   ? Expr{Kind::kLoad,
                          {loop.ElementFrom(expressions.Convert(from), type)},
                          dtype}
                   : IntegerLiteral(*dtype, 0);
  Stmt result = std::move(loop).Around(
      {Stmt::Kind::kExpression,
       {{Kind::kAssign, {std::move(target), std::move(value)}}}});
  result.spells_out_call = true;
  return result;
}

}  // namespace polyloom::c_frontend
