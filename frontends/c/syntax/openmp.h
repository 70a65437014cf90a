#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_OPENMP_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_OPENMP_H_

#include "clang/AST/ASTContext.h"
#include "clang/AST/StmtOpenMP.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Without its child. It has a problem unless one thread would compute the same
// by running that child as it is written.
Stmt ConvertDirective(const clang::ASTContext& context,
                      const clang::OMPExecutableDirective& directive,
                      ExpressionConverter& expressions);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_OPENMP_H_
