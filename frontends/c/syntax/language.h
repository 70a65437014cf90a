#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_LANGUAGE_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_LANGUAGE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace polyloom {

enum class Language : uint8_t { kC, kCpp };

// By the file's extension, as gcc and Clang tell it.
inline std::optional<Language> LanguageOf(std::string_view path) {
  if (path.ends_with(".c")) return Language::kC;
  for (const char* end : {".cc", ".cpp", ".cxx", ".c++", ".cp", ".CPP", ".C"}) {
    if (path.ends_with(end)) return Language::kCpp;
  }
  return std::nullopt;
}

// What makes them read the next files in that language.
inline std::string FlagFor(Language language) {
  return language == Language::kC ? "-xc" : "-xc++";
}

}  // namespace polyloom

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_LANGUAGE_H_
