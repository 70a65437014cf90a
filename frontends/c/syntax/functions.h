#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_FUNCTIONS_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_FUNCTIONS_H_

// Which functions a file defines, and what may be done to them.

#include <string>
#include <vector>

#include "clang/AST/ASTContext.h"
#include "clang/AST/Decl.h"

namespace polyloom::c_frontend {

// In order: the variables that have an initializer, and the functions that the
// main file defines, also in namespaces and classes. Of a template it gives the
// text, and no instance.
std::vector<const clang::DeclaratorDecl*> Definitions(
    const clang::ASTContext& context);

bool MayBeInlined(const clang::FunctionDecl& function);

// Why it can get no region, or else empty.
std::string ProblemOf(const clang::FunctionDecl& function);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_FUNCTIONS_H_
