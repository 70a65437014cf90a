#include "frontends/c/syntax/directives.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "clang/Lex/Lexer.h"
#include "frontends/c/syntax/convert.h"

namespace polyloom::c_frontend {
namespace {

using Kind = Directive::Kind;
using Words = std::vector<std::string>;

int NestedLoops(const Words& words) {
  int most = 1;
  for (size_t i = 0; i + 2 < words.size(); ++i) {
    if ((words[i] != "collapse" && words[i] != "ordered" &&
         words[i] != "sizes") ||
        words[i + 1] != "(") {
      continue;
    }
    int count = 0;
    const bool is_number = words[i] != "sizes" && i + 3 < words.size() &&
                           words[i + 3] == ")" &&
                           absl::SimpleAtoi(words[i + 2], &count);
    most = std::max(most, is_number ? count : std::numeric_limits<int>::max());
  }
  return most;
}

Kind KindOf(const Words& words, bool is_active) {
  if (words.size() < 2 || words[0] != "pragma") return Kind::kOther;
  if (words[1] == "omp") {
    // No brace may come between it and the block of its sections.
    return words.back() == "section" ? Kind::kPragma : Kind::kOpenMp;
  }
  return words[1] == "acc"                    ? Kind::kUnknown
         : words[1] == "scop" && is_active    ? Kind::kScop
         : words[1] == "endscop" && is_active ? Kind::kEndScop
                                              : Kind::kPragma;
}

// Makes the directives from an #if to its #endif one, if all between are
// pragmas of OpenMP.
void MergeConditional(std::vector<Directive>& directives, size_t opening) {
  const auto first = directives.begin() + static_cast<ptrdiff_t>(opening);
  const auto between = std::ranges::subrange(first + 1, directives.end() - 1);
  if (between.empty() ||
      std::ranges::count(between, Kind::kOpenMp, &Directive::kind) !=
          std::ssize(between)) {
    return;
  }
  first->kind = Kind::kOpenMp;
  first->loops = std::ranges::max(between, {}, &Directive::loops).loops;
  directives.erase(first + 1, directives.end());
}

}  // namespace

std::vector<Directive> FindDirectives(
    const clang::SourceManager& sources, const clang::LangOptions& language,
    std::vector<clang::SourceLocation> pragmas) {
  const clang::FileID main = sources.getMainFileID();
  std::vector<Directive> directives;
  const auto add = [&](Kind kind, clang::SourceLocation where, int loops) {
    directives.push_back({kind, sources.getFileOffset(where),
                          LocationOf(sources, where), loops});
  };
  clang::Lexer lexer(main, sources.getBufferOrFake(main), sources, language);
  clang::Token token;
  std::optional<size_t> opening;  // Of an #if that no code has followed.
  lexer.LexFromRawLexer(token);
  while (token.isNot(clang::tok::eof)) {
    const clang::SourceLocation where = token.getLocation();
    const bool is_directive =
        token.is(clang::tok::hash) && token.isAtStartOfLine();
    lexer.LexFromRawLexer(token);
    if (!is_directive) {
      opening.reset();
      continue;
    }
    Words words;
    for (; token.isNot(clang::tok::eof) && !token.isAtStartOfLine();
         lexer.LexFromRawLexer(token)) {
      words.push_back(clang::Lexer::getSpelling(token, sources, language));
    }
    add(KindOf(words, std::erase(pragmas, where) > 0), where,
        NestedLoops(words));
    if (words.empty()) continue;
    if (words[0].starts_with("if")) opening = directives.size() - 1;
    if (words[0] == "endif" && opening) {
      MergeConditional(directives, *opening);
      opening.reset();
    }
  }
  // The rest are `_Pragma` operators, which could be anything.
  for (const clang::SourceLocation where : pragmas)
    add(Kind::kUnknown, where, 1);
  std::ranges::stable_sort(directives, {}, &Directive::offset);
  return directives;
}

}  // namespace polyloom::c_frontend
