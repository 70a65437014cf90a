// The part of ExpressionConverter that describes variables.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clang/AST/Decl.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/QualTypeNames.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/standard_types.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {

using llvm::dyn_cast;

namespace {

// Each link of p->next->next spells out all before it.
constexpr size_t kLongestText = 1024;
constexpr size_t kMostTables = 2;

std::string AddressOf(const std::string& text) {
  return absl::StrCat("__builtin_addressof(", text, ")");
}

std::string AddressOfObject(const Variable& object) {
  return object.kind == Variable::Kind::kPointer ? object.text
                                                 : AddressOf(object.text);
}

std::string Select(const Variable& object, const std::string& member) {
  return absl::StrCat(object.text,
                      object.kind == Variable::Kind::kPointer ? "->" : ".",
                      member);
}

// For messages, without what only the call needs.
std::string NameOf(const Variable& object, const std::string& member) {
  if (!object.is_reference && object.name.empty())
    return Select(object, member);
  return object.text == "this" ? member
                               : absl::StrCat(object.Name(), ".", member);
}

bool StartsOnFirstUse(const clang::VarDecl& decl) {
  return decl.getTLSKind() == clang::VarDecl::TLS_Dynamic &&
         !decl.isStaticLocal();
}

}  // namespace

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
                                           const clang::NamedDecl* decl,
                                           clang::QualType type) {
  Variable& variable = variables_.emplace_back(Variable{text});
  if (type->isReferenceType()) {
    variable = {.text = AddressOf(text), .name = text, .is_reference = true};
    type = context_.getPointerType(type.getNonReferenceType());
  } else if (const auto array = AsSequence(type); array && array->size) {
    variable = {.text = text + ".data()", .name = text};
  }
  type = WithPlainArrays(context_, type);
  bool is_volatile = type.isVolatileQualified();
  const auto* parameter = llvm::dyn_cast_or_null<clang::ParmVarDecl>(decl);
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
      size = IntegerLiteral(DType::kInt64, fixed->getSExtSize());
    } else if (const auto* varying = dyn_cast<clang::VariableArrayType>(row);
               varying != nullptr && varying->getSizeExpr() != nullptr) {
      size = Convert(varying->getSizeExpr());
    } else {
      variable.problem = variable.text + " has rows of unknown size";
    }
    variable.rows.push_back(std::move(size));
    type = row->getElementType();
  }
  while (variable.kind != Variable::Kind::kScalar && variable.rows.empty() &&
         variable.tables.size() < kMostTables &&
         !RowElement(context_, type).isNull()) {
    variable.tables.push_back(context_.getTypeSizeInChars(type).getQuantity());
    type = RowElement(context_, type);
  }
  if (const std::optional<DType> dtype = DTypeOf(type)) {
    variable.dtype = *dtype;
    if (variable.bytes == 0) variable.bytes = ByteSize(*dtype);
  } else if (variable.kind != Variable::Kind::kScalar &&
             variable.tables.empty() &&
             (type->isStructureOrClassType() || IsComplex(type)) &&
             !type->isIncompleteType() && type->isConstantSizeType() &&
             !context_.getTypeSizeInChars(type).isZero()) {
    variable.structure_bytes = context_.getTypeSizeInChars(type).getQuantity();
  } else {
    variable.problem = absl::StrCat(variable.Name(), " holds the type ",
                                    type.getAsString(), ", not a plain number");
  }
  if (is_volatile || type.isVolatileQualified()) {
    variable.problem = variable.text + " is volatile";
  }
  if (decl != nullptr && decl->getIdentifier() &&
      decl->getIdentifier()->hadMacroDefinition()) {
    variable.problem = decl->getNameAsString() + " is also the name of a macro";
    variable.must_not_be_named = true;
  }
  return variable;
}

Variable& ExpressionConverter::VariableOf(const clang::VarDecl& decl,
                                          const std::string& qualifier) {
  Variable*& variable = by_decl_[{decl.getCanonicalDecl(), qualifier}];
  if (variable != nullptr) return *variable;
  variable =
      &NewVariable(qualifier + decl.getNameAsString(), &decl, decl.getType());
  variable->is_automatic = decl.hasLocalStorage();
  variable->is_register = decl.getStorageClass() == clang::SC_Register;
  // An attribute such as `cleanup` uses the variable unseen.
  variable->escapes =
      !variable->is_reference && (!variable->is_automatic || decl.hasAttrs());
  const bool is_unusual = decl.isImplicit() ||
                          llvm::isa<clang::VarTemplateSpecializationDecl>(decl);
  if (is_unusual) {
    variable->problem = "a variable of this kind is not analysed";
  }
  if (StartsOnFirstUse(decl)) {
    variable->problem = variable->text + " is initialized on its first use";
    variable->must_not_be_named = true;
  }
  if (variable->escapes && variable->is_register) {
    variable->problem = variable->text + " is tied to a register";
  }
  if (llvm::isa<clang::ParmVarDecl>(decl)) {
    const auto* owner = dyn_cast<clang::FunctionDecl>(decl.getDeclContext());
    variable->has_other_sources = !owner || owner->isExternallyVisible();
  } else if (!variable->is_automatic && !decl.getType().isConstQualified()) {
    variable->has_other_sources = true;
  }
  if (!is_unusual && !variable->must_not_be_named && !variable->is_register) {
    AddParts(*variable, decl.getType());
  }
  return *variable;
}

std::vector<const Variable*> ExpressionConverter::WithParts(
    const Variable& variable) const {
  std::vector<const Variable*> all = {&variable};
  if (const auto parts = parts_.find(&variable); parts != parts_.end()) {
    all.insert(all.end(), parts->second.begin(), parts->second.end());
  }
  return all;
}

Variable& ExpressionConverter::Declare(const clang::VarDecl& decl) {
  NoteName(decl);
  Variable& variable = VariableOf(decl);
  if (const auto parts = parts_.find(&variable); parts != parts_.end()) {
    locals_.insert(locals_.end(), parts->second.begin(), parts->second.end());
  }
  return *locals_.emplace_back(&variable);
}

Variable& ExpressionConverter::DeclareHidden(std::string name,
                                             clang::QualType type) {
  Variable& variable = NewVariable(std::move(name), nullptr, type);
  variable.is_automatic = variable.has_other_sources = true;
  return *locals_.emplace_back(&variable);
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
      field->getType()->isReferenceType() || field->getParent()->isUnion()) {
    return std::nullopt;
  }
  return context_
      .toCharUnitsFromBits(static_cast<int64_t>(context_.getFieldOffset(field)))
      .getQuantity();
}

Variable* ExpressionConverter::Named(const clang::Expr* source) {
  source = Bare(source);
  if (const auto* name = dyn_cast<clang::DeclRefExpr>(source)) {
    const auto* decl = dyn_cast<clang::VarDecl>(name->getDecl());
    if (decl == nullptr) return nullptr;
    std::string qualifier;
    llvm::raw_string_ostream stream(qualifier);
    name->getQualifier().print(stream, context_.getPrintingPolicy());
    return &VariableOf(*decl, qualifier);
  }
  const auto* member = dyn_cast<clang::MemberExpr>(source);
  return member ? NamedMember(*member) : nullptr;
}

Variable* ExpressionConverter::Object(const clang::Expr* source) {
  source = Bare(source);
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(source);
      unary != nullptr && unary->getOpcode() == clang::UO_Deref &&
      llvm::isa<clang::CXXThisExpr>(Bare(unary->getSubExpr()))) {
    return this_;
  }
  if (llvm::isa<clang::CXXThisExpr>(source)) return this_;
  const clang::Expr* base = source->IgnoreParenLValueCasts();
  Variable* object = Named(base);
  if (object == nullptr || base->getType().isVolatileQualified() ||
      object->is_register || object->must_not_be_named ||
      object->text.size() > kLongestText ||
      object->kind == Variable::Kind::kArray ||
      (object->is_reference && base->getType()->isPointerType())) {
    return nullptr;
  }
  return object;
}

Variable* ExpressionConverter::NamedMember(const clang::MemberExpr& member) {
  const clang::ValueDecl& field = *member.getMemberDecl();
  if (!llvm::isa<clang::FieldDecl>(field) || field.getName().empty() ||
      member.refersToBitField() || member.hasQualifier()) {
    return nullptr;
  }
  // Where the source names an inherited member, so can the call.
  const clang::Expr* base = Bare(member.getBase());
  const auto* cast = dyn_cast<clang::ImplicitCastExpr>(base);
  const bool is_inherited =
      cast != nullptr &&
      cast->getCastKind() == clang::CK_UncheckedDerivedToBase;
  if (is_inherited && inlining_ > 0) return nullptr;
  const Variable* parent = Object(is_inherited ? cast->getSubExpr() : base);
  if (parent == nullptr) return nullptr;
  Variable*& variable = members_[{parent, &field}];
  if (variable != nullptr) return variable;

  const std::string name = field.getNameAsString();
  const std::optional<int64_t> offset =
      is_inherited ? std::nullopt : OffsetOf(field);
  std::string text = Select(*parent, name);
  std::string premise;
  // What only the inlined method may name is found by its place.
  if (inlining_ > 0 && field.getAccess() != clang::AS_public &&
      context_.getLangOpts().CPlusPlus) {
    if (!offset || !IsUniversal(field.getType())) return nullptr;
    const std::string address = AddressOfObject(*parent);
    text = absl::StrCat("(*(__typeof__(",
                        clang::TypeName::getFullyQualifiedName(
                            field.getType().getCanonicalType(), context_,
                            context_.getPrintingPolicy(), true),
                        ")*)((char*)", address, " + ", *offset, "))");
    const clang::QualType owner = context_.getCanonicalTagType(
        llvm::cast<clang::FieldDecl>(field).getParent());
    premise =
        absl::StrCat("sizeof *", address,
                     " == ", context_.getTypeSizeInChars(owner).getQuantity());
  }
  variable = &NewVariable(
      text, &field,
      field.getType()->isReferenceType() ? field.getType() : member.getType());
  variable->parent = parent;
  variable->offset = offset;
  variable->premise = premise;
  if (const std::string plain = NameOf(*parent, name);
      plain != variable->text) {
    variable->name = plain;
  }
  variable->escapes = !variable->is_reference;
  variable->has_other_sources = true;
  return variable;
}

// A region calls nothing, so only its stores could change the object. The call
// makes sure that they miss it.
Variable& ExpressionConverter::Accessor(Variable& object,
                                        clang::QualType object_type,
                                        const std::string& name,
                                        clang::QualType type) {
  Variable*& whole = accessors_[{&object, ""}];
  if (whole == nullptr) {
    whole = &variables_.emplace_back(Variable{
        .text = "*" + AddressOfObject(object),
        .bytes = context_.getTypeSizeInChars(object_type).getQuantity(),
        .escapes = true});
  }
  Variable*& variable = accessors_[{&object, name}];
  if (variable != nullptr) return *variable;
  variable = &NewVariable(Select(object, name + "()"), nullptr, type);
  variable->parent = &object;
  variable->operands = {whole};
  variable->name = name == "data" ? object.Name() : object.Name() + "_" + name;
  variable->has_other_sources = true;
  if (object.must_not_be_named) {
    variable->problem = object.problem;
    variable->must_not_be_named = true;
  }
  return *variable;
}

void ExpressionConverter::StartFunction(const clang::FunctionDecl& function) {
  const auto* method = dyn_cast<clang::CXXMethodDecl>(&function);
  this_ = nullptr;
  if (method == nullptr || !method->isImplicitObjectMemberFunction()) return;
  this_ = &NewVariable("this", nullptr, method->getThisType());
  this_->is_reference = true;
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
  this_ = nullptr;
  function.local_names = std::exchange(local_names_, {});
}

}  // namespace polyloom::c_frontend
