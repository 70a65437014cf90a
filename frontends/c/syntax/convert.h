#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_H_

#include "absl/types/span.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// The file and line that a compiler would report.
SourceLocation LocationOf(const clang::SourceManager& sources,
                          clang::SourceLocation where);

// Fills in the functions and variables of `file` from an AST without errors.
void Convert(const clang::ASTContext& context,
             absl::Span<const SourceLocation> doubtful, File& file);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_H_
