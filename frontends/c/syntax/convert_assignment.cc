// The part of ExpressionConverter that converts assignments and initializers.

#include <utility>
#include <vector>

#include "clang/AST/Decl.h"
#include "clang/AST/ExprCXX.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {

using enum ScalarOp;
using Kind = Expr::Kind;
using llvm::isa;

// Steps are taken at the end of a statement, which shows if another operand has
// the variable.
Expr ExpressionConverter::InTurn(Expr operation) const {
  if (!context_.getLangOpts().CPlusPlus || operation.operands.size() != 2) {
    return operation;
  }
  const bool is_right_first = operation.kind == Kind::kAssign;
  const Expr& first = operation.operands[is_right_first ? 1 : 0];
  const Expr& second = operation.operands[is_right_first ? 0 : 1];
  const bool interferes = AnyPart(first, [&](const Expr& step) {
    return AssignedBy(step) != nullptr &&
           AnyPart(second, [&](const Expr& part) {
             return part.variable == AssignedBy(step);
           });
  });
  if (!interferes) return operation;
  return {.operands = {std::move(operation)},
          .text = "an operand changes what another uses"};
}

Expr ExpressionConverter::Update(const clang::Expr* target, ScalarOp op,
                                 Expr operand, clang::QualType type) {
  // Spelled out, the update names its target twice.
  Expr place = Lvalue(target);
  Expr old = {Kind::kLoad, {place}, DTypeOf(target->getType())};
  std::vector<Expr> steps;
  TakeSteps(old, steps);
  if (AnyPart(old, [](const Expr& part) {
        return part.kind == Kind::kAssign || part.callee != nullptr;
      })) {
    return {.operands = {std::move(place), std::move(operand)},
            .text = "an address has a side effect"};
  }
  if (type->isPointerType()) {
    return Assign(target, std::move(place),
                  Offset(std::move(old), op, std::move(operand)));
  }
  Expr value = Apply(op,
                     {Apply(kCast, {std::move(old)}, type),
                      Apply(kCast, {std::move(operand)}, type)},
                     type);
  return Assign(target, std::move(place),
                Apply(kCast, {std::move(value)}, target->getType()));
}

Expr ExpressionConverter::Assign(const clang::Expr* target, Expr place,
                                 Expr value) {
  if (Variable* variable = Named(target);
      variable != nullptr && !variable->is_reference) {
    variable->is_reassigned = true;
    variable->sources.push_back(value);
  }
  Expr result = {Kind::kAssign, {std::move(place), std::move(value)}};
  if (target->getType().isVolatileQualified()) {
    return {.operands = {std::move(result)},
            .text = "it writes volatile memory"};
  }
  return InTurn(std::move(result));
}

Expr ExpressionConverter::Initialize(const clang::VarDecl& decl) {
  Variable& variable = VariableOf(decl);
  if (parts_.contains(&variable)) {
    return AssignParts(PlacesOf(variable), Convert(decl.getInit()),
                       decl.getType());
  }
  variable.sources.push_back(Convert(decl.getInit()));
  return {Kind::kAssign,
          {{.kind = Kind::kVariable, .variable = &variable},
           variable.sources.back()}};
}

Expr ExpressionConverter::InitializeFrom(const clang::VarDecl& decl,
                                         Expr address) {
  Variable& variable = VariableOf(decl);
  variable.has_other_sources = true;
  const clang::Expr* element = Bare(decl.getInit());
  if (!variable.is_reference) {
    element = element->IgnoreImpCasts();
    address = Apply(
        kCast,
        {{Kind::kLoad, {std::move(address)}, DTypeOf(element->getType())}},
        decl.getType());
  }
  // Anything else makes a temporary, or calls a conversion.
  if (!element->isLValue() || isa<clang::CastExpr>(element) ||
      isa<clang::MaterializeTemporaryExpr, clang::CXXMemberCallExpr>(element) ||
      element->getType().isVolatileQualified()) {
    address = {.operands = {std::move(address)},
               .text = "it converts the elements"};
  }
  return {
      Kind::kAssign,
      {{.kind = Kind::kVariable, .variable = &variable}, std::move(address)}};
}

}  // namespace polyloom::c_frontend
