#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_DOUBTS_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_DOUBTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "clang/AST/Decl.h"
#include "clang/Basic/SourceManager.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Follows lines that the real compiler may read otherwise than Clang does to
// the declarations that rely on them.
class Doubts {
 public:
  Doubts(const clang::SourceManager& sources,
         absl::Span<const SourceLocation> lines);

  // Such a line in `decl`, or in a type, a variable or a constant that it uses.
  std::optional<SourceLocation> About(const clang::Decl& decl);
  std::optional<SourceLocation> Within(clang::SourceRange range) const;

 private:
  const clang::SourceManager& sources_;
  // By the file's last name, since compilers spell its folder differently.
  std::map<std::pair<std::string, int64_t>, SourceLocation> lines_;
  std::map<const clang::Decl*, std::optional<SourceLocation>> known_;
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_DOUBTS_H_
