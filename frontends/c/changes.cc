#include "frontends/c/changes.h"

#include <cstddef>

#include "frontends/c/calls.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {

Changes::Changes(Run run) {
  for (const Stmt& stmt : run) Add(stmt, 0);
}

void Changes::Add(const Stmt& stmt, size_t calls_deep) {
  ForEachStatement(stmt, [&](const Stmt& inner) {
    for (const Variable* variable : inner.declared) Assign(variable);
  });
  ForEachPart(stmt, [&](const Expr& part) {
    if (const Variable* variable = AssignedBy(part)) {
      Assign(variable);
    } else if (part.kind == Expr::Kind::kAssign) {
      const Expr* base = part.operands.data();
      while (!base->operands.empty()) base = base->operands.data();
      stored_.insert(base->variable);
    } else if (part.callee != nullptr && calls_deep < kDeepestCalls &&
               IsSmallAndPlain(*part.callee)) {
      for (const Variable* parameter : part.callee->parameters)
        Assign(parameter);
      Add(part.callee->body, calls_deep + 1);
    }
  });
}

void Changes::Assign(const Variable* variable) {
  if (assigned_.insert(variable).second) in_order_.push_back(variable);
}

}  // namespace polyloom::c_frontend
