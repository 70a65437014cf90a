#include "frontends/c/size_formulas.h"

#include <algorithm>
#include <utility>

#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;
using Sizes = absl::Span<const Variable* const>;

const Expr& WithoutCasts(const Expr& expr) {
  return expr.kind == Kind::kApply && expr.op == kCast
             ? WithoutCasts(expr.operands[0])
             : expr;
}

bool IsPolynomial(const Expr& expr, Sizes sizes) {
  if (!expr.dtype || !IsInteger(*expr.dtype)) return false;
  if (expr.kind == Kind::kLoad) {
    return std::ranges::count(sizes, expr.operands[0].variable) > 0;
  }
  return expr.kind == Kind::kLiteral ||
         (expr.kind == Kind::kApply &&
          (expr.op == kCast || expr.op == kAdd || expr.op == kSub ||
           expr.op == kMul) &&
          std::ranges::all_of(expr.operands, [&](const Expr& operand) {
            return IsPolynomial(operand, sizes);
          }));
}

bool LeadsTo(const Expr& formula, const Variable& size,
             const SizeFormulas& formulas) {
  return AnyPart(formula, [&](const Expr& part) {
    const auto next = formulas.find(part.variable);
    return part.variable == &size ||
           (next != formulas.end() && LeadsTo(next->second, size, formulas));
  });
}

}  // namespace

SizeFormulas GuessFormulas(Sizes sizes) {
  SizeFormulas formulas;
  const auto guess = [&](const Variable& size, Expr formula) {
    if (IsPolynomial(formula, sizes) &&
        AnyPart(formula,
                [](const Expr& part) { return part.variable != nullptr; }) &&
        !LeadsTo(formula, size, formulas)) {
      formulas.try_emplace(&size, std::move(formula));
    }
  };
  for (const Variable* size : sizes) {
    if (size->sources.size() != 1 || size->has_other_sources) continue;
    const Expr& source = WithoutCasts(size->sources[0]);
    if (source.kind != Kind::kApply || source.op != kDiv) {
      guess(*size, source);
    } else if (const Expr& whole = WithoutCasts(source.operands[0]);
               whole.kind == Kind::kLoad && IsPolynomial(whole, sizes)) {
      guess(*whole.operands[0].variable, {Kind::kApply,
                                          {LoadOf(*size), source.operands[1]},
                                          DType::kInt64,
                                          kMul});
    }
  }
  return formulas;
}

}  // namespace polyloom::c_frontend
