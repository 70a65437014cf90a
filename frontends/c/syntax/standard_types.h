#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_STANDARD_TYPES_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_STANDARD_TYPES_H_

#include <cstdint>
#include <optional>

#include "clang/AST/ASTContext.h"
#include "clang/AST/Type.h"

namespace polyloom::c_frontend {

// std::vector, std::span or std::array: elements that lie side by side.
struct Sequence {
  clang::QualType element;
  // Of a std::array, which lies in memory as an array of C does.
  std::optional<int64_t> size;
};
std::optional<Sequence> AsSequence(clang::QualType type);

// What a pointer points to, or the elements of a std::vector that starts with
// such a pointer. Null for any other type.
clang::QualType RowElement(const clang::ASTContext& context,
                           clang::QualType type);

// `type` with arrays of C in the place of std::array, also behind a pointer.
clang::QualType WithPlainArrays(const clang::ASTContext& context,
                                clang::QualType type);

// Whether it is made of built-in types alone, so that any scope can name it.
bool IsUniversal(clang::QualType type);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_STANDARD_TYPES_H_
