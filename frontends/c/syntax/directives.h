#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_DIRECTIVES_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_DIRECTIVES_H_

#include <vector>

#include "clang/Basic/LangOptions.h"
#include "clang/Basic/SourceManager.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Those of the main file, also in blocks that are switched off: the compiler
// that gets the output may see `#ifdef _OPENMP` differently. `pragmas` are the
// places at which the preprocessor has met one.
std::vector<Directive> FindDirectives(
    const clang::SourceManager& sources, const clang::LangOptions& language,
    std::vector<clang::SourceLocation> pragmas);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_DIRECTIVES_H_
