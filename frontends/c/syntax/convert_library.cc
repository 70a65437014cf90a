// The part of ExpressionConverter that knows the libraries of C and C++.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clang/AST/Decl.h"
#include "clang/AST/ExprCXX.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/standard_types.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;

// The operation of a function of <math.h>, by the name of that for doubles.
// kMin and kMax stand for fmin and fmax, which pass over a NaN.
std::optional<ScalarOp> MathOp(std::string_view name) {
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

std::optional<ScalarOp> LibraryOp(const clang::FunctionDecl& callee,
                                  DType result) {
  const bool is_overloaded = callee.isInStdNamespace();
  if (callee.getIdentifier() == nullptr ||
      (!is_overloaded && (callee.getBuiltinID() == 0 || callee.isDefined()))) {
    return std::nullopt;
  }
  std::string_view name = callee.getName();
  if (name.starts_with("__builtin_")) name.remove_prefix(10);
  if (name == "abs" || name == "labs" || name == "llabs") return kAbs;
  if (!IsFloat(result)) return std::nullopt;
  if (result == DType::kFloat32 && !is_overloaded) name.remove_suffix(1);
  return MathOp(name);
}

// Whether the program has asked the standard library to check subscripts.
bool ChecksSubscripts(const clang::ASTContext& context) {
  return context.Idents.get("_GLIBCXX_ASSERTIONS").hadMacroDefinition();
}

}  // namespace

std::optional<Expr> ExpressionConverter::MathCall(const clang::CallExpr& call) {
  const clang::QualType type = call.getType();
  const std::optional<DType> dtype = DTypeOf(type);
  const std::optional<ScalarOp> op =
      dtype ? LibraryOp(*call.getDirectCallee(), *dtype) : std::nullopt;
  if (!op || std::cmp_not_equal(call.getNumArgs(), Arity(*op))) {
    return std::nullopt;
  }
  std::vector<Expr> arguments;
  // The overloads of C++ convert integers, and floats beside a double.
  for (const clang::Expr* argument : call.arguments()) {
    arguments.push_back(Apply(kCast, {Convert(argument)}, type));
  }
  return Apply(*op, std::move(arguments), type);
}

std::optional<Expr> ExpressionConverter::ValueOfExtreme(
    const clang::CallExpr& call) {
  const clang::FunctionDecl* callee = call.getDirectCallee();
  const std::optional<DType> dtype = DTypeOf(call.getType());
  if (callee == nullptr || !callee->isInStdNamespace() || !dtype ||
      callee->getIdentifier() == nullptr ||
      (callee->getName() == "clamp"
           ? call.getNumArgs() != 3
           : call.getNumArgs() != 2 ||
                 (callee->getName() != "min" && callee->getName() != "max"))) {
    return std::nullopt;
  }
  std::vector<Expr> values;
  for (const clang::Expr* argument : call.arguments()) {
    values.push_back(Rounded(Load(argument)));
  }
  if (Expr all = {Kind::kSequence, values}; !MayRepeat(all)) {
    return Expr{.operands = std::move(values),
                .text = "it calls " + callee->getNameAsString()};
  }
  // Of equal values, and beside a NaN, the result is the first.
  const auto extreme = [&](ScalarOp op, const Expr& a, const Expr& b) {
    const Expr takes_b =
        Apply(kLt, {op == kMin ? b : a, op == kMin ? a : b}, context_.IntTy);
    return Expr{Kind::kConditional, {takes_b, b, a}, dtype};
  };
  if (values.size() == 3) {
    return extreme(kMin, extreme(kMax, values[0], values[1]), values[2]);
  }
  return extreme(callee->getName() == "min" ? kMin : kMax, values[0],
                 values[1]);
}

std::optional<ExpressionConverter::Elements> ExpressionConverter::ElementsOf(
    const clang::Expr* source) {
  source = Bare(source);
  const clang::QualType size_type = context_.getSizeType();
  if (const auto* array = context_.getAsConstantArrayType(
          WithPlainArrays(context_, source->getType()));
      array != nullptr && source->isLValue()) {
    return Elements{{Kind::kDecay, {Lvalue(source)}},
                    IntegerLiteral(DType::kUint64, array->getSExtSize()),
                    array->getElementType()};
  }
  const std::optional<Sequence> sequence = AsSequence(source->getType());
  Variable* object = sequence ? Named(source) : nullptr;
  if (object == nullptr) {
    if (!source->isLValue() || !sequence ||
        RowElement(context_, source->getType()).isNull()) {
      return std::nullopt;
    }
    const Expr entry = Convert(source);
    return Elements{{Kind::kLoad, {entry}},
                    {Kind::kLength, {entry}, DType::kUint64},
                    sequence->element};
  }
  return Elements{
      LoadOf(Accessor(*object, source->getType(), "data",
                      context_.getPointerType(sequence->element))),
      LoadOf(Accessor(*object, source->getType(), "size", size_type)),
      sequence->element};
}

std::optional<Expr> ExpressionConverter::SequenceCall(
    const clang::CXXMethodDecl& method, const clang::Expr* object,
    llvm::ArrayRef<const clang::Expr*> arguments) {
  const std::string name = method.getNameAsString();
  const bool is_element =
      name == "operator[]" || name == "front" || name == "back";
  if (!AsSequence(object->getType()) ||
      (is_element ? ChecksSubscripts(context_)
                  : name != "data" && name != "size" && name != "empty")) {
    return std::nullopt;
  }
  std::optional<Elements> elements = ElementsOf(object);
  if (!elements) return std::nullopt;
  auto& [first, count, type] = *elements;
  if (name == "data" || name == "front") return first;
  if (name == "operator[]") {
    return InTurn(Offset(std::move(first), kAdd, Convert(arguments[0])));
  }
  if (!MayRepeat(first)) return std::nullopt;
  if (name == "back") {
    return Offset(Offset(first, kAdd, count), kAdd,
                  IntegerLiteral(DType::kInt32, -1));
  }
  if (name == "size") return count;
  return Apply(kEq, {count, IntegerLiteral(DType::kUint64, 0)},
               context_.BoolTy);
}

}  // namespace polyloom::c_frontend
