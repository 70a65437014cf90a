// The part of ExpressionConverter that takes _Complex numbers apart.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "clang/AST/Decl.h"
#include "clang/Basic/Builtins.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;
using llvm::dyn_cast;

// Null unless `type` is complex.
clang::QualType PartType(clang::QualType type) {
  const auto* complex = type->getAs<clang::ComplexType>();
  return complex ? complex->getElementType() : clang::QualType();
}

Expr Refused(std::vector<Expr> operands, std::string reason) {
  for (const Expr& operand : operands) {
    if (operand.kind == Kind::kOpaque) reason = operand.text;
  }
  return {.operands = std::move(operands), .text = std::move(reason)};
}

Expr Refused(std::vector<Expr> operands) {
  return Refused(std::move(operands),
                 "this use of a complex number is not analysed");
}

Expr Pair(Expr real, Expr imaginary) {
  return {Kind::kComplex, {std::move(real), std::move(imaginary)}};
}

bool IsPlainPair(const Expr& value) {
  return value.kind == Kind::kComplex && MayRepeat(value);
}

// A real operand has no imaginary part, not even a zero that could meet an
// infinity.
Expr Arithmetic(ScalarOp op, const Expr& a, const Expr& b, DType dtype,
                bool has_limited_range) {
  const auto apply = [&](ScalarOp step, std::vector<Expr> operands) {
    return Expr{Kind::kApply, std::move(operands), dtype, step};
  };
  const auto is_usable = [&](const Expr& x) {
    return IsPlainPair(x) ? x.operands[0].dtype == dtype
                          : x.dtype == dtype && MayRepeat(x);
  };
  if (!is_usable(a) || !is_usable(b)) return Refused({a, b});
  const std::vector<Expr>& x = a.operands;
  const std::vector<Expr>& y = b.operands;
  const bool scales = op == kMul || op == kDiv;
  if (b.dtype) {
    return Pair(apply(op, {x[0], b}), scales ? apply(op, {x[1], b}) : x[1]);
  }
  if (a.dtype && op != kDiv) {
    return Pair(apply(op, {a, y[0]}), op == kMul   ? apply(op, {a, y[1]})
                                      : op == kSub ? apply(kNeg, {y[1]})
                                                   : y[1]);
  }
  if (!scales) return Pair(apply(op, {x[0], y[0]}), apply(op, {x[1], y[1]}));
  if (!has_limited_range || a.dtype) {
    return Refused({a, b},
                   "a complex product or quotient has to recover infinities; "
                   "-fcx-limited-range or -ffast-math lifts that");
  }
  const auto both = [&](ScalarOp join, const Expr& p, const Expr& q,
                        const Expr& r, const Expr& s) {
    return apply(join, {apply(kMul, {p, q}), apply(kMul, {r, s})});
  };
  if (op == kMul) {
    return Pair(both(kSub, x[0], y[0], x[1], y[1]),
                both(kAdd, x[0], y[1], x[1], y[0]));
  }
  const Expr norm = both(kAdd, y[0], y[0], y[1], y[1]);
  return Pair(apply(kDiv, {both(kAdd, x[0], y[0], x[1], y[1]), norm}),
              apply(kDiv, {both(kSub, x[1], y[0], x[0], y[1]), norm}));
}

}  // namespace

void ExpressionConverter::AddParts(Variable& variable, clang::QualType type) {
  if (variable.kind != Variable::Kind::kScalar || !IsComplex(type)) return;
  variable.problem.clear();
  for (const char* side : {"real", "imag"}) {
    Variable& part =
        NewVariable(std::string("(__") + side + "__ " + variable.text + ")",
                    nullptr, PartType(type));
    part.name = variable.Name() + "_" + side;
    part.is_automatic = variable.is_automatic;
    part.escapes = variable.escapes;
    parts_[&variable].push_back(&part);
  }
}

bool ExpressionConverter::IsComplex(clang::QualType type) const {
  const clang::QualType part = PartType(type);
  return !part.isNull() && part->isRealFloatingType() && DTypeOf(part) &&
         !type.isVolatileQualified();
}

std::array<Expr, 2> ExpressionConverter::PlacesOf(const Variable& whole) const {
  const std::vector<Variable*>& parts = parts_.at(&whole);
  return {LoadOf(*parts[0]).operands[0], LoadOf(*parts[1]).operands[0]};
}

std::array<Expr, 2> ExpressionConverter::PlacesOf(const clang::Expr* source) {
  if (const Variable* whole = Named(source); parts_.contains(whole)) {
    return PlacesOf(*whole);
  }
  const DType dtype =
      DTypeOf(PartType(source->getType())).value_or(DType::kFloat64);
  const Expr address = Convert(source);
  const auto at = [&](int64_t offset) {
    return Expr{.kind = Kind::kMember,
                .operands = {address},
                .literal = Literal::Int(dtype, 0),
                .offset = offset};
  };
  return {at(0), at(ByteSize(dtype))};
}

Expr ExpressionConverter::ComplexAt(const std::array<Expr, 2>& places,
                                    clang::QualType type) const {
  const std::optional<DType> dtype = DTypeOf(PartType(type));
  return Pair({Kind::kLoad, {places[0]}, dtype},
              {Kind::kLoad, {places[1]}, dtype});
}

Expr ExpressionConverter::ComplexAs(const Expr& value,
                                    clang::QualType type) const {
  const clang::QualType part = PartType(type);
  if (value.dtype) {
    return Pair(Apply(kCast, {value}, part),
                Apply(kCast, {IntegerLiteral(DType::kInt32, 0)}, part));
  }
  if (value.kind != Kind::kComplex) return Refused({value});
  return Pair(Apply(kCast, {value.operands[0]}, part),
              Apply(kCast, {value.operands[1]}, part));
}

// Both parts of `value` are computed before either is stored.
Expr ExpressionConverter::AssignParts(const std::array<Expr, 2>& places,
                                      const Expr& value, clang::QualType type,
                                      std::optional<ScalarOp> update) {
  const Expr old = ComplexAt(places, type);
  if (!IsPlainPair(value) || !MayRepeat(old)) return Refused({old, value});
  Expr steps = {Kind::kSequence};
  std::vector<Expr> held;
  for (const Expr& part : value.operands) {
    held.push_back(LoadOf(DeclareHidden("part", PartType(type))));
    steps.operands.push_back({Kind::kAssign, {held.back().operands[0], part}});
  }
  for (const int i : {0, 1}) {
    steps.operands.push_back(
        {Kind::kAssign,
         {places[i],
          update ? Apply(*update, {old.operands[i], held[i]}, PartType(type))
                 : held[i]}});
  }
  return steps;
}

Expr ExpressionConverter::ComplexBinary(const clang::BinaryOperator& binary,
                                        std::optional<ScalarOp> op) {
  const clang::QualType type = binary.getType();
  const clang::Expr* left = binary.getLHS();
  const Expr b = Convert(binary.getRHS());
  if (!IsComplex(type)) return Refused({Convert(left), b});
  const auto compute = [&](const Expr& a) {
    const auto range = context_.getLangOpts().getComplexRange();
    return Arithmetic(*op, a, b, *DTypeOf(PartType(type)),
                      range == clang::LangOptions::CX_Basic);
  };
  if (!binary.isAssignmentOp()) return compute(Convert(left));
  const std::array<Expr, 2> places = PlacesOf(left);
  if (!op) return AssignParts(places, b, type);
  // In this form, a sum is still a reduction.
  if ((op == kAdd || op == kSub) &&
      context_.hasSameUnqualifiedType(type, binary.getRHS()->getType())) {
    return AssignParts(places, b, type, op);
  }
  return AssignParts(places, compute(ComplexAt(places, type)), type);
}

Expr ExpressionConverter::ComplexUnary(const clang::UnaryOperator& unary) {
  const clang::Expr* operand = unary.getSubExpr();
  const clang::UnaryOperatorKind code = unary.getOpcode();
  // Its address may go anywhere.
  if (operand->isGLValue()) return Refused({Convert(operand)});
  Expr value = Convert(operand);
  if (!IsPlainPair(value)) return Refused({value});
  if (code == clang::UO_Real) return value.operands[0];
  if (code == clang::UO_Imag) return value.operands[1];
  if (code != clang::UO_Minus && code != clang::UO_Not) return Refused({value});
  for (int i = code == clang::UO_Not ? 1 : 0; i < 2; ++i) {
    value.operands[i] =
        Apply(kNeg, {value.operands[i]}, PartType(unary.getType()));
  }
  return value;
}

std::optional<Expr> ExpressionConverter::ComplexCall(
    const clang::CallExpr& call) {
  using namespace clang::Builtin;  // NOLINT(google-build-using-namespace)
  const unsigned function = call.getBuiltinCallee();
  if (function == BI__builtin_complex) {
    return Pair(Convert(call.getArg(0)), Convert(call.getArg(1)));
  }
  const bool is_real = function == BIcreal || function == BIcrealf;
  const bool is_imaginary = function == BIcimag || function == BIcimagf;
  const bool is_size = function == BIcabs || function == BIcabsf;
  if (!is_real && !is_imaginary && !is_size && function != BIconj &&
      function != BIconjf) {
    return std::nullopt;
  }
  const Expr value = Convert(call.getArg(0));
  if (!IsPlainPair(value)) return Refused({value});
  const std::vector<Expr>& parts = value.operands;
  if (is_size) return Apply(kHypot, parts, call.getType());
  if (is_real || is_imaginary) return parts[is_real ? 0 : 1];
  return Pair(parts[0], Apply(kNeg, {parts[1]}, PartType(call.getType())));
}

std::optional<Expr> ExpressionConverter::OnComplex(const clang::Expr* source) {
  const clang::QualType type = source->getType();
  if (const auto* call = dyn_cast<clang::CallExpr>(source))
    return ComplexCall(*call);
  if (const auto* literal = dyn_cast<clang::ImaginaryLiteral>(source);
      literal != nullptr && IsComplex(type)) {
    const Expr pair = ComplexAs(Convert(literal->getSubExpr()), type);
    return Pair(pair.operands[1], pair.operands[0]);
  }
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(source);
      unary != nullptr && IsComplex(unary->getSubExpr()->getType()) &&
      unary->getOpcode() != clang::UO_AddrOf) {
    return ComplexUnary(*unary);
  }
  const auto* cast = dyn_cast<clang::CastExpr>(source);
  switch (cast ? cast->getCastKind() : clang::CK_NoOp) {
    case clang::CK_FloatingRealToComplex:
    case clang::CK_FloatingComplexCast:
      if (IsComplex(type)) return ComplexAs(Convert(cast->getSubExpr()), type);
      return std::nullopt;
    case clang::CK_FloatingComplexToReal: {
      const Expr value = Convert(cast->getSubExpr());
      return IsPlainPair(value) ? value.operands[0] : Refused({value});
    }
    default:
      return std::nullopt;
  }
}

}  // namespace polyloom::c_frontend
