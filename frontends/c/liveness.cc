#include "frontends/c/liveness.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

// What a piece of code does to one variable.
struct Flow {
  bool reads = false;   // It may see the value from before.
  bool writes = false;  // It is sure to replace that value.
  bool jumps = false;   // It may skip what follows it.
};

Flow Then(Flow a, Flow b) {
  return {a.reads || (!a.writes && b.reads), a.writes || (b.writes && !a.jumps),
          a.jumps || b.jumps};
}

Flow Either(Flow a, Flow b) {
  return {a.reads || b.reads, a.writes && b.writes, a.jumps || b.jumps};
}

class Liveness {
 public:
  Liveness(const Variable& variable, Run run)
      : variable_(&variable), run_(run) {}

  int Mentions(Run run) const {
    int count = 0;
    for (const Stmt& stmt : run) {
      ForEachPart(stmt,
                  [&](const Expr& e) { count += e.variable == variable_; });
    }
    return count;
  }

  template <typename Part>
  Flow InOrder(absl::Span<const Part> parts) const {
    Flow rest;
    for (size_t i = parts.size(); i-- > 0;) rest = Then(Of(parts[i]), rest);
    return rest;
  }

  // Whether the variable is live after the run, if that is below `stmt`. It is
  // `live` after `stmt`, and `at_jump` where a break or continue would land.
  std::optional<bool> AfterRun(const Stmt& stmt, bool live,
                               bool at_jump) const {
    const Run children = stmt.children;
    const auto holds_run = [&](const Stmt& child) {
      return AnyStatement(child,
                          [&](const Stmt& s) { return &s == &run_.back(); });
    };
    const Stmt* child = std::ranges::find_if(children, holds_run);
    if (child == children.end()) return std::nullopt;
    if (stmt.kind == Stmt::Kind::kBlock) {
      const Flow rest = InOrder(children.subspan(child + 1 - children.begin()));
      live = rest.reads || (live && !rest.writes) || (at_jump && rest.jumps);
    } else if (stmt.kind == Stmt::Kind::kOpaque) {
      live = at_jump = live || at_jump || Of(stmt).reads;
    } else if (stmt.kind != Stmt::Kind::kIf) {
      // A loop comes round again, and so may another thread.
      const auto reads = [&](const auto& part) { return Of(part).reads; };
      live = at_jump = live || std::ranges::any_of(children, reads) ||
                       std::ranges::any_of(stmt.expressions, reads);
    }
    return AfterRun(*child, live, at_jump).value_or(live);
  }

 private:
  Flow Of(const Expr& expr) const {
    const absl::Span<const Expr> operands = expr.operands;
    if (AssignedBy(expr) == variable_) {
      return Then(Of(operands[1]), {.writes = true});
    }
    switch (expr.kind) {
      case Expr::Kind::kAnd:
      case Expr::Kind::kOr:
        return Then(Of(operands[0]), Either(Of(operands[1]), {}));
      case Expr::Kind::kConditional:
        return Then(Of(operands[0]), Either(Of(operands[1]), Of(operands[2])));
      case Expr::Kind::kOpaque:
        return {
            .reads = AnyPart(
                expr, [&](const Expr& e) { return e.variable == variable_; }),
            .jumps = true};
      default:
        return Then({.reads = expr.variable == variable_}, InOrder(operands));
    }
  }

  Flow Of(const Stmt& stmt) const {
    const Run children = stmt.children;
    const Flow own = InOrder<Expr>(stmt.expressions);
    switch (stmt.kind) {
      case Stmt::Kind::kExpression:
        return own;
      case Stmt::Kind::kDeclaration:
        return Then(
            {.writes = std::ranges::count(stmt.declared, variable_) > 0}, own);
      case Stmt::Kind::kBlock:
        return InOrder(children);
      case Stmt::Kind::kIf:
        return Then(own, Either(Of(children[0]), Of(children[1])));
      case Stmt::Kind::kFor:
        return Then(Then(Of(children[0]), own),
                    {.reads = Then(Of(children[2]), Of(children[1])).reads});
      case Stmt::Kind::kOpenMp:
        return {.reads = own.reads || InOrder(children).reads};
      case Stmt::Kind::kDoWhile:
        return {.reads = Of(children[0]).reads || Of(children[1]).reads};
      default:
        return {.reads = Mentions({&stmt, 1}) > 0, .jumps = true};
    }
  }

  const Variable* variable_;
  Run run_;
};

// Those of a function that it calls count too.
bool IsDeclaredIn(const Variable& variable, Run run, const Function& function) {
  const auto declares = [&](const Stmt& stmt) {
    return AnyStatement(stmt, [&](const Stmt& inner) {
      return std::ranges::count(inner.declared, &variable) > 0;
    });
  };
  return (variable.owner != nullptr && variable.owner != &function) ||
         std::ranges::any_of(run, declares);
}

}  // namespace

bool IsReadFirst(const Variable& variable, Run run) {
  return Liveness(variable, run).InOrder(run).reads;
}

bool IsDeadAfter(const Variable& variable, Run run, const Function& function) {
  if (IsDeclaredIn(variable, run, function)) return true;
  if (variable.escapes || function.has_unknown_pragmas) return false;
  const Liveness liveness(variable, run);
  const bool is_private =
      liveness.Mentions(run) == liveness.Mentions({&function.body, 1});
  // Any mention of an array may keep its address, and a goto can go anywhere.
  if (variable.kind == Variable::Kind::kArray && !is_private) return false;
  if (function.has_labels) return is_private && !IsReadFirst(variable, run);
  return !liveness.AfterRun(function.body, false, false).value_or(true);
}

bool IsScratch(const Variable& variable, Run run, const Function& function) {
  return IsDeclaredIn(variable, run, function) ||
         ((variable.kind == Variable::Kind::kArray ||
           !IsReadFirst(variable, run)) &&
          IsDeadAfter(variable, run, function));
}

}  // namespace polyloom::c_frontend
