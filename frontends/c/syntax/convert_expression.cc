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
#include "clang/Lex/Lexer.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;
using llvm::dyn_cast;
using llvm::isa;

constexpr int kDeepestInlining = 3;
// Each call in square(square(...)) doubles the size.
constexpr int kMostInlinedParts = 2048;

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

// The operation of a function of the C library. kMin and kMax stand for fmin
// and fmax, which pass over a NaN.
std::optional<ScalarOp> LibraryOp(std::string_view name, DType result) {
  if (name.starts_with("__builtin_")) name.remove_prefix(10);
  if (name == "abs" || name == "labs" || name == "llabs") return kAbs;
  if (!IsFloat(result)) return std::nullopt;
  if (result == DType::kFloat32) name.remove_suffix(1);
  if (name == "fabs") return kAbs;
  if (name == "fmod") return kRem;
  if (name == "fmin") return kMin;
  if (name == "fmax") return kMax;
  if (name == "round") return kRoundAway;
  // Not nearbyint, which must not raise the exception that rint does.
  if (name == "rint") return kRound;
  const std::optional<ScalarOp> op = ScalarOpNamed(name);
  return op >= kSqrt && op <= kPow ? op : std::nullopt;
}

Expr Int(int64_t value) {
  return {.kind = Kind::kLiteral,
          .dtype = DType::kInt32,
          .literal = Literal::Int(DType::kInt32, value)};
}

Expr Offset(Expr address, ScalarOp sign, Expr count) {
  if (sign == kSub) {
    count = {Kind::kApply, {std::move(count)}, DType::kInt64, kCast};
    count = {Kind::kApply, {std::move(count)}, DType::kInt64, kNeg};
  }
  return {Kind::kOffset, {std::move(address), std::move(count)}};
}

Expr IsNotNull(Expr address) {
  return {Kind::kIsNotNull, {std::move(address)}, DType::kInt32};
}

// A number that passes into a call or out of it is rounded on the way.
Expr Rounded(Expr value) {
  const std::optional<DType> dtype = value.dtype;
  if (!dtype || !IsFloat(*dtype) || value.kind != Kind::kApply) return value;
  return {Kind::kApply, {std::move(value)}, dtype, kCast};
}

bool UsesNames(const clang::Stmt* source) {
  return source != nullptr &&
         (isa<clang::DeclRefExpr, clang::UnaryExprOrTypeTraitExpr,
              clang::ExplicitCastExpr, clang::OffsetOfExpr>(source) ||
          std::ranges::any_of(source->children(), UsesNames));
}

}  // namespace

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
    return parens ? Convert(parens->getSubExpr())
                  : Content(source->IgnoreParens());
  });
  result.dtype = DTypeOf(source->getType());
  if (source->isPRValue() && !has_omitted_) Fold(source, result);
  return result;
}

Expr ExpressionConverter::Truth(const clang::Expr* source) {
  Expr value = Convert(source);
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
      (!value.Val.isInt() && !value.Val.isFloat())) {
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
    variable->escapes = variable->has_other_sources = true;
    return {.kind = Kind::kVariable, .variable = variable};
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
    return Offset(Convert(element->getBase()), kAdd,
                  Convert(element->getIdx()));
  }
  if (const auto* choice = dyn_cast<clang::ConditionalOperator>(source)) {
    return {Kind::kConditional,
            {Truth(choice->getCond()), Convert(choice->getTrueExpr()),
             Convert(choice->getFalseExpr())}};
  }
  if (const auto* member = dyn_cast<clang::MemberExpr>(source)) {
    if (std::optional<Expr> number = Member(*member)) return *std::move(number);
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
  if (variable == nullptr) return Convert(source);
  return {.kind = Kind::kVariable, .variable = variable};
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
      if (const auto* name =
              dyn_cast<clang::DeclRefExpr>(operand->IgnoreParens());
          name != nullptr && arguments_.contains(name->getDecl())) {
        return arguments_.at(name->getDecl());
      }
      if (operand->getType().isVolatileQualified()) {
        return Opaque(cast, "it reads volatile memory");
      }
      return {Kind::kLoad, {Lvalue(operand)}};
    case clang::CK_PointerToBoolean:
      return Apply(kCast, {Truth(operand)}, cast.getType());
    case clang::CK_ArrayToPointerDecay:
      return {Kind::kDecay, {Lvalue(operand)}};
    case clang::CK_NoOp:
      return Convert(operand);
    case clang::CK_ToVoid:
      return {Kind::kSequence, {Convert(operand), Int(0)}};
    default:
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
    return {code == clang::BO_LAnd  ? Kind::kAnd
            : code == clang::BO_LOr ? Kind::kOr
                                    : Kind::kSequence,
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
  if (binary.isShiftOp()) b = Apply(kCast, {std::move(b)}, binary.getType());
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

Expr ExpressionConverter::Call(const clang::CallExpr& call) {
  const clang::FunctionDecl* callee = call.getDirectCallee();
  if (callee == nullptr) return Opaque(call, "it calls through a pointer");
  std::vector<Expr> arguments;
  for (const clang::Expr* argument : call.arguments()) {
    arguments.push_back(Convert(argument));
  }
  const std::string name = callee->getNameAsString();
  const std::optional<DType> dtype = DTypeOf(call.getType());
  const Function* own = nullptr;
  if (callee->isDefined(callee)) {
    if (arguments.size() == callee->getNumParams()) {
      for (unsigned i = 0; i < arguments.size(); ++i) {
        VariableOf(*callee->getParamDecl(i)).sources.push_back(arguments[i]);
      }
      if (std::optional<Expr> value = Inline(*callee, arguments)) return *value;
      if (functions_.contains(callee)) own = functions_.at(callee);
    }
  } else if (callee->getBuiltinID() != 0 && dtype) {
    if (const std::optional<ScalarOp> op = LibraryOp(name, *dtype)) {
      return Apply(*op, std::move(arguments), call.getType());
    }
  }
  return {.operands = std::move(arguments),
          .text = "it calls " + name,
          .callee = own};
}

// Takes a static function that only returns an expression of its parameters.
std::optional<Expr> ExpressionConverter::Inline(
    const clang::FunctionDecl& callee, std::vector<Expr> arguments) {
  const auto* body =
      llvm::dyn_cast_or_null<clang::CompoundStmt>(callee.getBody());
  const auto* only = body != nullptr && body->size() == 1
                         ? dyn_cast<clang::ReturnStmt>(body->body_front())
                         : nullptr;
  const auto has_effects = [](const Expr& part) {
    return part.kind == Kind::kAssign || part.kind == Kind::kOpaque;
  };
  const Expr all = {Kind::kSequence, arguments};
  if (only == nullptr || only->getRetValue() == nullptr ||
      callee.isExternallyVisible() || !callee.hasPrototype() ||
      inlining_ == kDeepestInlining || AnyPart(all, has_effects) ||
      doubts_.About(callee)) {
    return std::nullopt;
  }
  const auto outer = std::exchange(arguments_, {});
  for (unsigned i = 0; i < arguments.size(); ++i) {
    arguments_[callee.getParamDecl(i)] = Rounded(std::move(arguments[i]));
  }
  ++inlining_;
  Expr value = Convert(only->getRetValue());
  --inlining_;
  arguments_ = outer;
  // The callee's other names may mean something else at the call.
  const auto is_foreign = [&](const Expr& part) {
    return part.variable != nullptr && !AnyPart(all, [&](const Expr& given) {
             return given.variable == part.variable;
           });
  };
  int parts = 0;
  const auto is_too_many = [&](const Expr&) {
    return ++parts > kMostInlinedParts;
  };
  if (AnyPart(value, is_too_many) || AnyPart(value, has_effects) ||
      AnyPart(value, is_foreign)) {
    return std::nullopt;
  }
  return Rounded(std::move(value));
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
  if (Variable* variable = Named(target)) {
    variable->is_reassigned = true;
    variable->sources.push_back(value);
  }
  Expr result = {Kind::kAssign, {std::move(place), std::move(value)}};
  if (target->getType().isVolatileQualified()) {
    return {.operands = {std::move(result)},
            .text = "it writes volatile memory"};
  }
  return result;
}

Expr ExpressionConverter::Initialize(const clang::VarDecl& decl) {
  Variable& variable = VariableOf(decl);
  variable.sources.push_back(Convert(decl.getInit()));
  return {Kind::kAssign,
          {{.kind = Kind::kVariable, .variable = &variable},
           variable.sources.back()}};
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
