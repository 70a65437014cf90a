#include "codegen/c/escape.h"

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace polyloom::c {
namespace {

// Keywords, and the few macros whose names are in lower case.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch"
    " char class co_await co_return co_yield compl concept const const_cast"
    " consteval constexpr constinit continue decltype default delete do double"
    " dynamic_cast else enum explicit export extern false float for friend goto"
    " i386 if inline int linux long mutable namespace new noexcept not not_eq"
    " nullptr offsetof operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw"
    " true try typedef typeid typename typeof typeof_unqual union unix"
    " unreachable unsigned using virtual void volatile while xor xor_eq"
    // From the headers that nvcc includes.
    " errno math_errhandling st_atime st_ctime st_mtime stderr stdin stdout ";

constexpr size_t kLongestIdentifier = 48;

}  // namespace

std::string Identifier(std::string_view name) {
  // Lower case keeps clear of macros, and single inner underscores of the
  // names that belong to the compiler.
  std::string word;
  for (const char letter : name.substr(0, kLongestIdentifier)) {
    if (absl::ascii_isalnum(letter)) {
      word += absl::ascii_tolower(letter);
    } else if (!word.empty() && word.back() != '_') {
      word += '_';
    }
  }
  if (word.ends_with('_')) word.pop_back();
  if (word.empty() || absl::ascii_isdigit(word.front()) || word == "pl" ||
      word.starts_with("omp_") || word.starts_with("pl_") ||
      word.starts_with("polyloom")) {
    word.insert(0, "v");
  }
  if (word.ends_with("_t") ||
      absl::StrContains(kReserved, absl::StrCat(" ", word, " "))) {
    word += '0';
  }
  return word;
}

std::string CommentText(std::string_view text) {
  std::string comment(text);
  for (char& letter : comment) {
    // A backslash, also spelled as a trigraph, would swallow the next line.
    if (!absl::ascii_isprint(letter) || letter == '\\' || letter == '?') {
      letter = '_';
    }
  }
  return comment;
}

std::string StringLiteral(std::string_view bytes) {
  return absl::StrCat(
      "\"", absl::StrReplaceAll(absl::CEscape(bytes), {{"?", "\\?"}}), "\"");
}

}  // namespace polyloom::c
