#include "frontends/c/index_elements.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using Kind = Expr::Kind;

// Whether a subscript or the condition of a loop has the variable.
bool IsIndex(const Variable& variable, Run run) {
  const auto is_it = [&](const Expr& part) {
    return part.variable == &variable;
  };
  const auto indexes = [&](const Expr& part) {
    return part.kind == Kind::kOffset && AnyPart(part.operands[1], is_it);
  };
  const auto uses = [&](const Stmt& stmt) {
    return std::ranges::any_of(stmt.expressions,
                               [&](const Expr& expr) {
                                 return IsLoop(stmt) ? AnyPart(expr, is_it)
                                                     : AnyPart(expr, indexes);
                               }) ||
           (IsLoop(stmt) && AnyPart(stmt.children[0], is_it));
  };
  return variable.kind == Variable::Kind::kScalar &&
         std::ranges::any_of(
             run, [&](const Stmt& stmt) { return AnyStatement(stmt, uses); });
}

// Where `is_index`, the value of `expr` is itself needed as one.
void Collect(const Expr& expr, bool is_index, Run run,
             std::vector<const Expr*>& loads) {
  if (expr.kind == Kind::kOpaque) return;
  const bool is_lazy = expr.kind == Kind::kAnd || expr.kind == Kind::kOr ||
                       expr.kind == Kind::kConditional ||
                       expr.kind == Kind::kSequence;
  const Variable* target = AssignedBy(expr);
  for (size_t i = 0; i < expr.operands.size() && (i == 0 || !is_lazy); ++i) {
    Collect(expr.operands[i],
            expr.kind == Kind::kOffset ? i == 1
            : target != nullptr        ? IsIndex(*target, run)
                                       : is_index && expr.kind != Kind::kLoad,
            run, loads);
  }
  if (is_index && expr.kind == Kind::kLoad && expr.dtype &&
      IsInteger(*expr.dtype)) {
    loads.push_back(&expr);
  }
}

}  // namespace

std::vector<const Expr*> IndexElements(const Expr& expr, Run run) {
  std::vector<const Expr*> loads;
  Collect(expr, /*is_index=*/false, run, loads);
  return loads;
}

std::vector<const Expr*> IndexElements(const LoopParts& loop, Run run) {
  std::vector<const Expr*> loads;
  if (!IsComparison(loop.condition)) return loads;
  const Changes changes(absl::MakeConstSpan(loop.whole.children).subspan(1));
  for (const Expr& side : loop.condition.operands) {
    if (!AnyPart(side, [&](const Expr& part) {
          return part.variable != nullptr && changes.Assigns(*part.variable);
        })) {
      Collect(side, /*is_index=*/true, run, loads);
    }
  }
  return loads;
}

}  // namespace polyloom::c_frontend
