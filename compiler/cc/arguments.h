#ifndef POLYLOOM_COMPILER_CC_ARGUMENTS_H_
#define POLYLOOM_COMPILER_CC_ARGUMENTS_H_

// A C compiler's command line, as gcc and Clang read it.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/cc/process.h"
#include "frontends/c/syntax/language.h"

namespace polyloom {

enum class Use : uint8_t {
  kCSource,       // In C or C++.
  kOtherInput,    // An object, a library, or a source in another language.
  kOutput,        // -o
  kLanguage,      // -x
  kStage,         // -c, -S
  kNoCode,        // With this, no code is made: -E, --version, a header.
  kDependencies,  // -MD, -MF
  kLinker,        // -l, -shared
  kMeaning,       // It changes what a source means, in a way Clang can be told.
  kForbidding,    // Generated code could not honour it.
  kPolyloom,      // --target, --fp, --cpu, --gpu, --threads, --recipes
  kOther,
};

// An input, or an option with its value.
struct CcArgument {
  Use use;
  Words words;  // As they were given.
  // "-I" and "dir" for both `-Idir` and `-I dir`. An input's value is its path,
  // and an unknown option is all name.
  std::string name;
  std::string value;
  Language language = Language::kC;  // Of a source.
};

struct CcArguments {
  // Expands @FILE. Accepts anything: the real compiler reports wrong usage.
  // The `driver` of C++ takes a .c file for C++ too.
  static CcArguments Parse(const Words& words, Language driver = Language::kC);

  // The words of the arguments that have one of `uses`, in order.
  Words With(std::initializer_list<Use> uses) const;
  bool Has(Use use) const { return !With({use}).empty(); }

  // The last option that has one of `names`, or null.
  const CcArgument* Last(std::initializer_list<std::string_view> names) const;

  std::vector<CcArgument> all;
};

// Splits at white space, honouring quotes and backslashes, as in an @FILE.
Words SplitWords(std::string_view text);

// The inverse of SplitWords.
std::string JoinWords(const Words& words);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_ARGUMENTS_H_
