// The part of ExpressionConverter that describes variables.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clang/AST/Decl.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {

using llvm::dyn_cast;

std::optional<DType> ExpressionConverter::DTypeOf(clang::QualType type) const {
  using clang::BuiltinType;
  if (type->isBooleanType()) return DType::kBool;
  if (type->isSpecificBuiltinType(BuiltinType::Float)) return DType::kFloat32;
  if (type->isSpecificBuiltinType(BuiltinType::Double)) return DType::kFloat64;
  if (!type->isIntegerType() || type->isBitIntType()) return std::nullopt;
  return DTypeNamed(absl::StrCat(type->isSignedIntegerType() ? "int" : "uint",
                                 context_.getTypeSize(type)));
}

Variable& ExpressionConverter::NewVariable(std::string text,
                                           const clang::NamedDecl& decl,
                                           clang::QualType type) {
  Variable& variable = variables_.emplace_back(Variable{std::move(text)});
  bool is_volatile = type.isVolatileQualified();
  const auto* parameter = dyn_cast<clang::ParmVarDecl>(&decl);
  if (const auto* array = context_.getAsConstantArrayType(
          parameter ? parameter->getOriginalType() : type)) {
    variable.declared_size = array->getSExtSize();
  }
  if (const clang::ArrayType* array = context_.getAsArrayType(type)) {
    variable.kind = Variable::Kind::kArray;
    type = array->getElementType();
  } else if (type->isPointerType()) {
    variable.kind = Variable::Kind::kPointer;
    variable.bytes = context_.getTypeSizeInChars(type).getQuantity();
    type = type->getPointeeType();
  }
  while (const clang::ArrayType* row = context_.getAsArrayType(type)) {
    Expr size = {.text = "the rows have no size"};
    if (const auto* fixed = dyn_cast<clang::ConstantArrayType>(row)) {
      size = {.kind = Expr::Kind::kLiteral,
              .dtype = DType::kInt64,
              .literal = Literal::Int(DType::kInt64, fixed->getSExtSize())};
    } else if (const auto* varying = dyn_cast<clang::VariableArrayType>(row);
               varying != nullptr && varying->getSizeExpr() != nullptr) {
      size = Convert(varying->getSizeExpr());
    } else {
      variable.problem = variable.text + " has rows of unknown size";
    }
    variable.rows.push_back(std::move(size));
    type = row->getElementType();
  }
  if (const std::optional<DType> dtype = DTypeOf(type)) {
    variable.dtype = *dtype;
    if (variable.bytes == 0) variable.bytes = ByteSize(*dtype);
  } else if (variable.kind != Variable::Kind::kScalar &&
             type->isStructureType() && !type->isIncompleteType() &&
             type->isConstantSizeType() &&
             !context_.getTypeSizeInChars(type).isZero()) {
    variable.structure_bytes = context_.getTypeSizeInChars(type).getQuantity();
  } else {
    variable.problem = absl::StrCat(variable.text, " holds the type ",
                                    type.getAsString(), ", not a plain number");
  }
  if (is_volatile || type.isVolatileQualified()) {
    variable.problem = variable.text + " is volatile";
  }
  if (decl.getIdentifier() && decl.getIdentifier()->hadMacroDefinition()) {
    variable.problem = decl.getNameAsString() + " is also the name of a macro";
  }
  return variable;
}

Variable& ExpressionConverter::VariableOf(const clang::VarDecl& decl) {
  Variable*& variable = by_decl_[decl.getCanonicalDecl()];
  if (variable != nullptr) return *variable;
  variable = &NewVariable(decl.getNameAsString(), decl, decl.getType());
  variable->is_automatic = decl.hasLocalStorage();
  variable->is_register = decl.getStorageClass() == clang::SC_Register;
  // An attribute such as `cleanup` uses the variable unseen.
  variable->escapes = !variable->is_automatic || decl.hasAttrs();
  if (variable->escapes && variable->is_register) {
    variable->problem = variable->text + " is tied to a register";
  }
  if (llvm::isa<clang::ParmVarDecl>(decl)) {
    const auto* owner = dyn_cast<clang::FunctionDecl>(decl.getDeclContext());
    variable->has_other_sources = !owner || owner->isExternallyVisible();
  } else if (!variable->is_automatic && !decl.getType().isConstQualified()) {
    variable->has_other_sources = true;
  }
  return *variable;
}

Variable& ExpressionConverter::Declare(const clang::VarDecl& decl) {
  NoteName(decl);
  return *locals_.emplace_back(&VariableOf(decl));
}

void ExpressionConverter::NoteName(const clang::NamedDecl& decl) {
  local_names_.push_back(decl.getNameAsString());
  if (const auto* enumeration = dyn_cast<clang::EnumDecl>(&decl)) {
    for (const auto* value : enumeration->enumerators()) NoteName(*value);
  }
}

std::optional<int64_t> ExpressionConverter::OffsetOf(
    const clang::ValueDecl& member) const {
  const auto* field = dyn_cast<clang::FieldDecl>(&member);
  if (field == nullptr || field->isBitField() ||
      field->getParent()->isUnion()) {
    return std::nullopt;
  }
  return context_
      .toCharUnitsFromBits(static_cast<int64_t>(context_.getFieldOffset(field)))
      .getQuantity();
}

Variable* ExpressionConverter::Named(const clang::Expr* source) {
  // Each link of p->next->next spells out all before it.
  constexpr size_t kLongestText = 1024;
  source = source->IgnoreParens();
  if (const auto* name = dyn_cast<clang::DeclRefExpr>(source)) {
    const auto* decl = dyn_cast<clang::VarDecl>(name->getDecl());
    return decl ? &VariableOf(*decl) : nullptr;
  }
  const auto* member = dyn_cast<clang::MemberExpr>(source);
  if (member == nullptr || member->refersToBitField()) return nullptr;
  const clang::ValueDecl& field = *member->getMemberDecl();
  const clang::Expr* base = member->getBase()->IgnoreParenLValueCasts();
  const Variable* parent = Named(base);
  if (parent == nullptr || field.getName().empty() ||
      base->getType().isVolatileQualified() || parent->is_register ||
      parent->problem.ends_with("macro") ||
      parent->text.size() > kLongestText) {
    return nullptr;
  }
  Variable*& variable = members_[{parent, &field}];
  if (variable == nullptr) {
    variable = &NewVariable(parent->text + (member->isArrow() ? "->" : ".") +
                                field.getNameAsString(),
                            field, member->getType());
    variable->parent = parent;
    variable->offset = OffsetOf(field);
    variable->escapes = variable->has_other_sources = true;
  }
  return variable;
}

// A row keeps the size that it had when it was declared. Where the expression
// for it may mean something else later, sizeof has to tell.
void ExpressionConverter::FinishFunction(Function& function) {
  const auto may_change = [&](const Expr& part) {
    const Variable* used = part.variable;
    if (used == nullptr) {
      return part.kind == Expr::Kind::kOpaque ||
             part.kind == Expr::Kind::kAssign;
    }
    return used->kind != Variable::Kind::kScalar || used->escapes ||
           used->is_reassigned ||
           std::ranges::count(locals_, used->text, &Variable::text) > 1;
  };
  for (Variable* array : locals_) {
    if (array->is_automatic) array->owner = &function;
    std::string row = array->text + "[0]";
    for (Expr& size : array->rows) {
      const std::string element = row + "[0]";
      if (AnyPart(size, may_change)) {
        const Variable& measured = variables_.emplace_back(Variable{
            .text = absl::StrCat("(sizeof ", element, " ? sizeof ", row,
                                 " / (sizeof ", element, ") : 0)"),
            .dtype = DType::kInt64,
            .parent = array,
            .name = array->text + "_row",
            .has_other_sources = true});
        size = LoadOf(measured);
      }
      row = element;
    }
  }
  locals_.clear();
  function.local_names = std::exchange(local_names_, {});
}

}  // namespace polyloom::c_frontend
