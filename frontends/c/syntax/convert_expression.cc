#include "frontends/c/syntax/convert_expression.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "clang/AST/Decl.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Lex/Lexer.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;
using llvm::dyn_cast;
using llvm::isa;

// Each call in square(square(...)) doubles the size.
constexpr int kMostRepeatedParts = 2048;

std::optional<ScalarOp> OpOf(clang::BinaryOperatorKind code) {
  // clang-format off
  switch (code) {
    case clang::BO_Add: return kAdd;
    case clang::BO_Sub: return kSub;
    case clang::BO_Mul: return kMul;
    case clang::BO_Div: return kDiv;
    case clang::BO_Rem: return kRem;
    case clang::BO_And: return kAnd;
    case clang::BO_Or:  return kOr;
    case clang::BO_Xor: return kXor;
    case clang::BO_Shl: return kShl;
    case clang::BO_Shr: return kShr;
    case clang::BO_EQ:  return kEq;
    case clang::BO_NE:  return kNe;
    case clang::BO_LT: case clang::BO_GT: return kLt;
    case clang::BO_LE: case clang::BO_GE: return kLe;
    default:            return std::nullopt;
  }
  // clang-format on
}

Expr Int(int64_t value) { return IntegerLiteral(DType::kInt32, value); }

Expr IsNotNull(Expr address) {
  return {Kind::kIsNotNull, {std::move(address)}, DType::kInt32};
}

bool UsesNames(const clang::Stmt* source) {
  return source != nullptr &&
         (isa<clang::DeclRefExpr, clang::UnaryExprOrTypeTraitExpr,
              clang::ExplicitCastExpr, clang::OffsetOfExpr>(source) ||
          std::ranges::any_of(source->children(), UsesNames));
}

// What an assignment, or a ++ or -- in front, changes. In C++ it is their
// result.
const clang::Expr* TargetOf(const clang::Expr* source) {
  if (const auto* binary = dyn_cast<clang::BinaryOperator>(source)) {
    return binary->isAssignmentOp() ? binary->getLHS() : nullptr;
  }
  const auto* unary = dyn_cast<clang::UnaryOperator>(source);
  return unary != nullptr && unary->isPrefix() ? unary->getSubExpr() : nullptr;
}

const clang::BinaryOperator* AsComma(const clang::Expr* source) {
  const auto* binary = dyn_cast<clang::BinaryOperator>(source);
  return binary != nullptr && binary->isCommaOp() ? binary : nullptr;
}

// As std::is_constant_evaluated() does.
bool DependsOnItsContext(const clang::Expr& source,
                         const clang::APValue& at_run_time,
                         const clang::ASTContext& context) {
  if (!context.getLangOpts().CPlusPlus) return false;
  clang::Expr::EvalResult other;
  if (!source.EvaluateAsRValue(other, context, /*InConstantContext=*/true)) {
    return true;
  }
  return at_run_time.isInt()
             ? at_run_time.getInt() != other.Val.getInt()
             : !at_run_time.getFloat().bitwiseIsEqual(other.Val.getFloat());
}

}  // namespace

const clang::Expr* Bare(const clang::Expr* source) {
  while (true) {
    source = source->IgnoreParens();
    if (const auto* full = dyn_cast<clang::ExprWithCleanups>(source)) {
      source = full->getSubExpr();
    } else if (const auto* cast = dyn_cast<clang::ImplicitCastExpr>(source);
               cast != nullptr && cast->getCastKind() == clang::CK_NoOp) {
      source = cast->getSubExpr();
    } else {
      return source;
    }
  }
}

Expr Offset(Expr address, ScalarOp sign, Expr count) {
  if (sign == kSub) {
    count = {Kind::kApply, {std::move(count)}, DType::kInt64, kCast};
    count = {Kind::kApply, {std::move(count)}, DType::kInt64, kNeg};
  }
  return {Kind::kOffset, {std::move(address), std::move(count)}};
}

Expr Rounded(Expr value) {
  const std::optional<DType> dtype = value.dtype;
  if (!dtype || !IsFloat(*dtype) || value.kind != Kind::kApply) return value;
  return {Kind::kApply, {std::move(value)}, dtype, kCast};
}

bool MayRepeat(const Expr& expr) {
  int parts = 0;
  return !AnyPart(expr, [&](const Expr& part) {
    return ++parts > kMostRepeatedParts || part.kind == Kind::kAssign ||
           part.kind == Kind::kOpaque;
  });
}

template <typename Step>
Expr ExpressionConverter::Deeper(const Step& convert) {
  if (depth_ == kDeepestNesting) {
    has_omitted_ = true;
    return {.text = "it is nested too deeply"};
  }
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  return convert();
}

Expr ExpressionConverter::Convert(const clang::Expr* source) {
  const auto* parens = dyn_cast<clang::ParenExpr>(source);
  Expr result = Deeper([&] {
    return parens ? Convert(parens->getSubExpr()) : Content(Bare(source));
  });
  result.dtype = DTypeOf(source->getType());
  if (source->isPRValue() && !has_omitted_) Fold(source, result);
  return result;
}

Expr ExpressionConverter::Effect(const clang::Expr* source) {
  if (source->isPRValue()) return Convert(source);
  source = Bare(source);
  if (const clang::BinaryOperator* comma = AsComma(source)) {
    return Deeper([&] {
      return Expr{Kind::kSequence,
                  {Effect(comma->getLHS()), Effect(comma->getRHS())}};
    });
  }
  consumed_ = source;
  return Convert(source);
}

Expr ExpressionConverter::Truth(const clang::Expr* source) {
  Expr value = Convert(source);
  // C++ converts each condition to bool.
  if (value.kind == Kind::kApply && value.op == kCast &&
      value.dtype == DType::kBool) {
    return std::move(value.operands[0]);
  }
  return source->getType()->isPointerType() ? IsNotNull(std::move(value))
                                            : value;
}

// Clang evaluates what is constant, which covers sizeof, enumerators and NAN.
void ExpressionConverter::Fold(const clang::Expr* source, Expr& result) const {
  const auto is_literal = [](const Expr& e) {
    return e.kind == Kind::kLiteral;
  };
  clang::Expr::EvalResult value;
  if (!result.dtype || result.kind == Kind::kLoad ||
      (result.kind != Kind::kOpaque &&
       !std::ranges::all_of(result.operands, is_literal)) ||
      !source->EvaluateAsRValue(value, context_) || value.HasSideEffects ||
      value.HasUndefinedBehavior ||
      (!value.Val.isInt() && !value.Val.isFloat()) ||
      DependsOnItsContext(*source, value.Val, context_)) {
    return;
  }
  const DType dtype = *result.dtype;
  // The macros in it stay its operands.
  if (is_literal(result)) result.operands = {Expr(result)};
  std::erase_if(result.operands, std::not_fn(is_literal));
  result = {Kind::kLiteral, std::move(result.operands), dtype};
  if (value.Val.isFloat()) {
    result.literal =
        Literal::Float(dtype, value.Val.getFloat().convertToDouble());
    return;
  }
  result.literal = Literal::Int(dtype, value.Val.getInt().getExtValue());
  if (inlining_ > 0 || !source->getBeginLoc().isMacroID() ||
      isa<clang::ImplicitCastExpr>(source) || UsesNames(source)) {
    return;
  }
  const std::string_view text = clang::Lexer::getSourceText(
      clang::CharSourceRange::getTokenRange(source->getSourceRange()),
      context_.getSourceManager(), context_.getLangOpts());
  const auto is_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '_';
  };
  if (!text.empty() && absl::ascii_isalpha(text[0]) &&
      std::ranges::all_of(text, is_word)) {
    result.text = text;
  }
}

Expr ExpressionConverter::Content(const clang::Expr* source) {
  if (Variable* variable = Named(source)) {
    if (variable->is_reference) return LoadOf(*variable);
    variable->escapes = variable->has_other_sources = true;
    if (parts_.contains(variable)) {
      for (Variable* part : parts_[variable]) part->escapes = true;
    }
    return {.kind = Kind::kVariable, .variable = variable};
  }
  if (source->isGLValue() && TargetOf(source) != nullptr &&
      std::exchange(consumed_, nullptr) != source) {
    return Opaque(*source, "the result of an assignment is used as a variable");
  }
  if (std::optional<Expr> value = OnComplex(source)) return *std::move(value);
  if (isa<clang::CXXThisExpr>(source) && this_ != nullptr &&
      this_->kind == Variable::Kind::kPointer) {
    return LoadOf(*this_);
  }
  if (const auto* list = dyn_cast<clang::InitListExpr>(source);
      list != nullptr && list->getNumInits() == 1 &&
      list->getType()->isScalarType()) {
    return Convert(list->getInit(0));
  }
  if (const auto* cast = dyn_cast<clang::CastExpr>(source)) {
    return Conversion(*cast);
  }
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(source)) {
    return Unary(*unary);
  }
  if (const auto* binary = dyn_cast<clang::BinaryOperator>(source)) {
    return Binary(*binary);
  }
  if (const auto* call = dyn_cast<clang::CallExpr>(source)) return Call(*call);
  if (const auto* element = dyn_cast<clang::ArraySubscriptExpr>(source);
      element != nullptr && element->getBase()->getType()->isPointerType()) {
    return InTurn(
        Offset(Convert(element->getBase()), kAdd, Convert(element->getIdx())));
  }
  if (const auto* choice = dyn_cast<clang::ConditionalOperator>(source)) {
    return {Kind::kConditional,
            {Truth(choice->getCond()), Convert(choice->getTrueExpr()),
             Convert(choice->getFalseExpr())}};
  }
  if (const auto* member = dyn_cast<clang::MemberExpr>(source)) {
    if (std::optional<Expr> number = Member(*member)) return *std::move(number);
  }
  // Its operand is not evaluated, and so keeps its address to itself.
  if (const auto* size = dyn_cast<clang::UnaryExprOrTypeTraitExpr>(source);
      size != nullptr && !size->getTypeOfArgument()->isVariablyModifiedType()) {
    return {.text = "this kind of expression is not analysed"};
  }
  if (const auto* name = dyn_cast<clang::DeclRefExpr>(source)) {
    const auto* function = dyn_cast<clang::FunctionDecl>(name->getDecl());
    if (function != nullptr && function->isDefined(function)) {
      for (const clang::ParmVarDecl* parameter : function->parameters()) {
        VariableOf(*parameter).has_other_sources = true;
      }
    }
  }
  return Opaque(*source, isa<clang::MemberExpr>(source)
                             ? "a member of this kind is not analysed"
                         : isa<clang::InitListExpr>(source)
                             ? "a list of initializers is not analysed"
                             : "this kind of expression is not analysed");
}

std::optional<Expr> ExpressionConverter::Member(
    const clang::MemberExpr& member) {
  const clang::ArrayType* row =
      context_.getAsConstantArrayType(member.getType());
  const clang::QualType type = row ? row->getElementType() : member.getType();
  const std::optional<DType> dtype = DTypeOf(type);
  if (!dtype || type.isVolatileQualified()) return std::nullopt;
  Expr result = {.kind = Kind::kMember, .literal = Literal::Int(*dtype, 0)};
  for (const clang::MemberExpr* part = &member;;) {
    const std::optional<int64_t> offset = OffsetOf(*part->getMemberDecl());
    if (!offset) return std::nullopt;
    result.offset += *offset;
    const clang::Expr* base = part->getBase()->IgnoreParens();
    if (part->isArrow() || !isa<clang::MemberExpr>(base)) {
      result.operands = {Convert(base)};
      return result;
    }
    part = llvm::cast<clang::MemberExpr>(base);
  }
}

Expr ExpressionConverter::Lvalue(const clang::Expr* source) {
  const Variable* variable = Named(source);
  if (variable == nullptr || variable->is_reference) return Convert(source);
  return {.kind = Kind::kVariable, .variable = variable};
}

Expr ExpressionConverter::Load(const clang::Expr* source) {
  Expr value = Deeper([&] { return LoadedValue(Bare(source)); });
  value.dtype = DTypeOf(source->getType());
  return value;
}

// Many expressions are lvalues only in C++. Their values need no address.
Expr ExpressionConverter::LoadedValue(const clang::Expr* source) {
  if (const auto* name = dyn_cast<clang::DeclRefExpr>(source);
      name != nullptr && arguments_.contains(name->getDecl())) {
    return arguments_.at(name->getDecl());
  }
  if (source->getType().isVolatileQualified()) {
    return {.operands = {Convert(source)}, .text = "it reads volatile memory"};
  }
  if (const auto* made = dyn_cast<clang::MaterializeTemporaryExpr>(source)) {
    return Convert(made->getSubExpr());
  }
  if (const auto* choice = dyn_cast<clang::ConditionalOperator>(source);
      choice != nullptr && choice->getTrueExpr()->isGLValue() &&
      choice->getFalseExpr()->isGLValue()) {
    return {Kind::kConditional,
            {Truth(choice->getCond()), Load(choice->getTrueExpr()),
             Load(choice->getFalseExpr())}};
  }
  if (const clang::BinaryOperator* comma = AsComma(source)) {
    return {Kind::kSequence, {Effect(comma->getLHS()), Load(comma->getRHS())}};
  }
  if (TargetOf(source) != nullptr) return Effect(source);
  const auto* call = dyn_cast<clang::CallExpr>(source);
  if (std::optional<Expr> value =
          call ? ValueOfExtreme(*call) : Constant(source)) {
    return *std::move(value);
  }
  if (IsComplex(source->getType()))
    return ComplexAt(PlacesOf(source), source->getType());
  return {Kind::kLoad, {Lvalue(source)}};
}

// A constant of C++ may have no address. Its name is pinned as a macro's is.
std::optional<Expr> ExpressionConverter::Constant(const clang::Expr* source) {
  const auto* decl = llvm::dyn_cast_or_null<clang::VarDecl>(
      isa<clang::DeclRefExpr, clang::MemberExpr>(source)
          ? source->getReferencedDeclOfCallee()
          : nullptr);
  if (!context_.getLangOpts().CPlusPlus || decl == nullptr ||
      decl->hasLocalStorage() || !decl->getType().isConstQualified()) {
    return std::nullopt;
  }
  Expr value = {.dtype = DTypeOf(source->getType())};
  Fold(source, value);
  if (value.kind != Kind::kLiteral) return std::nullopt;
  if (inlining_ == 0 && isa<clang::DeclRefExpr>(source) &&
      IsInteger(*value.dtype)) {
    value.text = Named(source)->text;
  }
  return value;
}

Expr ExpressionConverter::Conversion(const clang::CastExpr& cast) {
  const clang::Expr* operand = cast.getSubExpr();
  if (isa<clang::ExplicitCastExpr>(cast) &&
      cast.getType()->isVariablyModifiedType()) {
    return {.operands = {SizesIn(cast.getType()), Convert(operand)},
            .text = "a pointer is cast to another type"};
  }
  switch (cast.getCastKind()) {
    case clang::CK_LValueToRValue:
      return Load(operand);
    case clang::CK_PointerToBoolean:
      return Apply(kCast, {Truth(operand)}, cast.getType());
    case clang::CK_ArrayToPointerDecay:
      return {Kind::kDecay, {Lvalue(operand)}};
    case clang::CK_NoOp:
      return Convert(operand);
    case clang::CK_ToVoid:
      return {Kind::kSequence, {Effect(operand), Int(0)}};
    default:
      if (operand->isGLValue())
        return Opaque(cast, "it is cast to another type");
      if (cast.getType()->isPointerType()) {
        if (operand->getType()->isPointerType() &&
            context_.hasSameUnqualifiedType(
                cast.getType()->getPointeeType(),
                operand->getType()->getPointeeType())) {
          return Convert(operand);
        }
        return Opaque(cast, "a pointer is cast to another type");
      }
      return Apply(kCast, {Convert(operand)}, cast.getType());
  }
}

Expr ExpressionConverter::Unary(const clang::UnaryOperator& unary) {
  const clang::Expr* operand = unary.getSubExpr();
  clang::QualType type = unary.getType();
  if (unary.isIncrementDecrementOp()) {
    if (context_.isPromotableIntegerType(type)) type = context_.IntTy;
    Expr update =
        Update(operand, unary.isIncrementOp() ? kAdd : kSub, Int(1), type);
    update.is_step = true;
    update.is_postfix = unary.isPostfix();
    return update;
  }
  switch (unary.getOpcode()) {
    case clang::UO_Plus:
    case clang::UO_Deref:
    case clang::UO_AddrOf:
      return Convert(operand);
    case clang::UO_Minus:
      return Apply(kNeg, {Convert(operand)}, type);
    case clang::UO_Not:
      return Apply(kNot, {Convert(operand)}, type);
    case clang::UO_LNot:
      return Apply(
          kCast,
          {Apply(kNot, {Apply(kCast, {Truth(operand)}, context_.BoolTy)},
                 context_.BoolTy)},
          type);
    default:
      return Opaque(unary, "this operator is not analysed");
  }
}

Expr ExpressionConverter::Binary(const clang::BinaryOperator& binary) {
  const clang::BinaryOperatorKind code = binary.getOpcode();
  if (binary.isCommaOp()) {
    return {Kind::kSequence,
            {Effect(binary.getLHS()), Convert(binary.getRHS())}};
  }
  if (binary.isPtrMemOp() || code == clang::BO_Cmp) {
    return Opaque(binary, "this operator is not analysed");
  }
  if (!binary.isLogicalOp() &&
      (binary.getLHS()->getType()->isAnyComplexType() ||
       binary.getRHS()->getType()->isAnyComplexType())) {
    return ComplexBinary(binary,
                         OpOf(binary.isCompoundAssignmentOp()
                                  ? binary.getOpForCompoundAssignment(code)
                                  : code));
  }
  const auto operand = [&](const clang::Expr* source) {
    return binary.isLogicalOp() ? Truth(source) : Convert(source);
  };
  Expr b = operand(binary.getRHS());
  if (code == clang::BO_Assign)
    return Assign(binary.getLHS(), Lvalue(binary.getLHS()), std::move(b));
  if (const auto* update = dyn_cast<clang::CompoundAssignOperator>(&binary)) {
    return Update(binary.getLHS(),
                  *OpOf(binary.getOpForCompoundAssignment(code)), std::move(b),
                  update->getComputationResultType());
  }
  Expr a = operand(binary.getLHS());
  const std::optional<ScalarOp> op = OpOf(code);
  if (!op) {
    return {code == clang::BO_LAnd ? Kind::kAnd : Kind::kOr,
            {std::move(a), std::move(b)}};
  }
  if (code == clang::BO_GT || code == clang::BO_GE) std::swap(a, b);
  if (binary.getType()->isPointerType()) {
    if (binary.getRHS()->getType()->isPointerType()) std::swap(a, b);
    return Offset(std::move(a), *op, std::move(b));
  }
  if (binary.getLHS()->getType()->isPointerType()) {
    return OnPointers(binary, *op, std::move(a), std::move(b));
  }
  if (binary.isShiftOp()) {
    b = Apply(kCast, {std::move(b)}, binary.getType());
    return InTurn(Apply(*op, {std::move(a), std::move(b)}, binary.getType()));
  }
  return Apply(*op, {std::move(a), std::move(b)}, binary.getType());
}

// A difference or a comparison.
Expr ExpressionConverter::OnPointers(const clang::BinaryOperator& binary,
                                     ScalarOp op, Expr a, Expr b) {
  const auto is_null = [&](const clang::Expr* source) {
    return binary.isEqualityOp() &&
           source->IgnoreParenImpCasts()->isNullPointerConstant(
               context_.getTranslationUnitDecl()->getASTContext(),
               clang::Expr::NPC_ValueDependentIsNotNull) !=
               clang::Expr::NPCK_NotNull;
  };
  if (is_null(binary.getLHS()) || is_null(binary.getRHS())) {
    Expr other = is_null(binary.getLHS()) ? std::move(b) : std::move(a);
    return Apply(op, {IsNotNull(std::move(other)), Int(0)}, binary.getType());
  }
  Expr distance = {
      Kind::kDistance, {std::move(a), std::move(b)}, DType::kInt64};
  if (op == kSub) return distance;
  return Apply(op,
               {std::move(distance), Apply(kCast, {Int(0)}, context_.LongTy)},
               binary.getType());
}

Expr ExpressionConverter::Apply(ScalarOp op, std::vector<Expr> operands,
                                clang::QualType type) const {
  const std::optional<DType> dtype = DTypeOf(type);
  if (!dtype || !std::ranges::all_of(operands, [](const Expr& operand) {
        return operand.dtype.has_value();
      })) {
    return {.operands = std::move(operands),
            .text = "it computes with what is not a plain number"};
  }
  if (op == kCast && operands[0].dtype == dtype) return std::move(operands[0]);
  if (op >= kEq && op <= kLe && dtype == DType::kBool) {
    return Apply(kCast, {Apply(op, std::move(operands), context_.IntTy)}, type);
  }
  return {.kind = Kind::kApply,
          .operands = std::move(operands),
          .dtype = dtype,
          .op = op,
          .wraps = op == kCast || !IsSigned(*dtype) ||
                   context_.getLangOpts().isSignedOverflowDefined()};
}

Expr ExpressionConverter::SizesIn(clang::QualType type) {
  Expr sizes = {Kind::kSequence};
  while (type->isVariablyModifiedType()) {
    if (const auto* array = context_.getAsVariableArrayType(type);
        array != nullptr && array->getSizeExpr() != nullptr) {
      sizes.operands.push_back(Convert(array->getSizeExpr()));
    }
    if (!type->isPointerType() && !type->isArrayType()) break;
    type = type->isPointerType()
               ? type->getPointeeType()
               : context_.getAsArrayType(type)->getElementType();
  }
  return sizes;
}

Expr ExpressionConverter::Opaque(const clang::Stmt& source,
                                 std::string reason) {
  Expr result = {.text = std::move(reason)};
  for (const clang::Stmt* child : source.children()) {
    if (child == nullptr) continue;
    const auto* operand = dyn_cast<clang::Expr>(child);
    Expr part =
        operand ? Convert(operand) : Deeper([&] { return Opaque(*child, ""); });
    // A table can have millions of them.
    if (part.kind != Kind::kLiteral) result.operands.push_back(std::move(part));
  }
  return result;
}

}  // namespace polyloom::c_frontend
