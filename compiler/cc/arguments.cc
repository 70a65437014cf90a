#include "compiler/cc/arguments.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <ranges>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "compiler/files.h"

namespace polyloom {
namespace {

struct Options {
  Use use;
  // After a name, `*` stands for a value in the same word, `:` for one in the
  // same word or the next, and `_` for one in the next. The first match counts.
  std::string_view patterns;
};

constexpr Options kOptions[] = {
    {Use::kPolyloom,
     "--fp_ --cpu_ --threads_ --recipes_ --gpu_ --gpu=* --target_ "
     "--target=cuda --target=openmp --remarks --all-loops"},
    {Use::kNoCode,
     "-E -M -MM -fsyntax-only -### --version --help* -dumpversion "
     "-dumpfullversion -dumpmachine -dumpspecs -print-* --print-* --analyze"},
    {Use::kStage, "-c -S"},
    {Use::kLanguage, "-x:"},
    {Use::kOutput, "-o: --output=* --output_"},
    {Use::kDependencies,
     "-MD -MMD -MP -MG -MF: -MT: -MQ: -MJ: -Wp,-MD,* -Wp,-MMD,*"},
    {Use::kForbidding,
     "-m16 -m32 -mx32 -mfpmath=387* -mfpmath=both -mfpmath=sse,* "
     "-mfpmath=sse+* -msoft-float -mgeneral-regs-only -mno-sse "
     "-mno-sse2 -mabi=ms -mcmodel=kernel -fpack-struct* -fsplit-stack "
     "-fnon-call-exceptions "
     "-ffixed-* -nostdlib -nodefaultlibs -nolibc -frounding-math "
     "-fsignaling-nans -ftrapv "
     "-ffloat-store -fsingle-precision-constant -ffp-model=strict "
     "-ffp-exception-behavior=* -ffp-eval-method=* -fsso-struct=* "
     "-ffreestanding -fpreprocessed -traditional* -trigraphs -fexec-charset=* "
     "-fopenacc -fsanitize=* --coverage -ftest-coverage -fprofile-arcs "
     "-fprofile-generate* -fprofile-use* -fprofile-instr-generate* "
     "-fprofile-instr-use* -fcs-profile-generate* "
     "-fprofile-sample-use* -fauto-profile* -fbranch-probabilities "
     "-finstrument-functions* -p -pg -fsanitize-coverage=* "
     "-fcoverage-mapping -save-temps* -Xpreprocessor_ -Xclang_ -I- -iprefix: "
     "-iwithprefixbefore: -iwithprefix: -include-pch_"},
    {Use::kMeaning,
     "-I: -D: -U: -include: -imacros: -iquote: -isystem: -idirafter: "
     "-isysroot: --sysroot=* --sysroot_ -nostdinc -undef -Wp,* -std=* --std=* "
     "-ansi -O* -march=* -msse* -mavx* -mfma "
     "-pthread -fopenmp -fopenmp=libomp -fno-openmp -fPIC -fpic "
     "-fsigned-char -funsigned-char -fno-signed-char -fno-unsigned-char "
     "-fwrapv -fno-wrapv -fno-strict-overflow -fno-strict-aliasing "
     "-fshort-enums -fshort-wchar -fms-extensions "
     "-fno-exceptions -fexceptions -fno-rtti -frtti -fchar8_t -fno-char8_t "
     "-nostdinc++ -fcx-limited-range -fno-cx-limited-range "
     "-fgnu89-inline -fno-builtin* -ffast-math -fno-fast-math -fno-math-errno"},
    {Use::kLinker,
     "-l: -L: -Wl,* -Xlinker_ -shared* -static* -pie -no-pie -rdynamic -s -r "
     "-nostartfiles -fuse-ld=* -T: -u_ -z_ -e_"},
    {Use::kOther,
     "-Xassembler_ -mllvm_ --param_ -target_ -B: -aux-info_ -dumpbase_ "
     "-dumpbase-ext_ -dumpdir_ -wrapper_ -specs_ -imultilib_ --config_ "
     "--serialize-diagnostics_ -ffp-contract=* -fopenmp=* -mtune=* "
     "-mprefer-vector-width=*"},
};

// Appends `words`, with the words of FILE in the place of each @FILE.
// `files_left` ends it where a file names itself.
void Expand(const Words& words, int& files_left, Words& expanded) {
  for (const std::string& word : words) {
    if (word.starts_with('@') && files_left > 0) {
      if (const auto text = ReadFile(word.substr(1)); text.ok()) {
        --files_left;
        Expand(SplitWords(*text), files_left, expanded);
        continue;
      }
    }
    expanded.push_back(word);
  }
}

// The option that starts with `word`. `next` is null after the last word.
CcArgument ParseOption(const std::string& word, const std::string* next) {
  for (const auto& [use, patterns] : kOptions) {
    for (const std::string_view pattern : absl::StrSplit(patterns, ' ')) {
      const bool joined = pattern.ends_with('*') || pattern.ends_with(':');
      const bool separate = pattern.ends_with('_') || pattern.ends_with(':');
      const std::string name(pattern, 0, pattern.size() - (joined || separate));
      if (separate && word == name) {
        if (next == nullptr) return {Use::kNoCode, {word}, word, ""};
        return {use, {word, *next}, name, *next};
      }
      if (joined ? word.starts_with(name) : word == name) {
        return {use, {word}, name, word.substr(name.size())};
      }
    }
  }
  return {Use::kOther, {word}, word, ""};
}

// `named` is the value of the last -x.
std::optional<Language> LanguageOfInput(std::string_view path,
                                        std::string_view named,
                                        Language driver) {
  if (named == "c") return Language::kC;
  if (named == "c++") return Language::kCpp;
  if (named != "none") return std::nullopt;
  const std::optional<Language> language = LanguageOf(path);
  return language == Language::kC ? driver : language;
}

}  // namespace

CcArguments CcArguments::Parse(const Words& words, Language driver) {
  Words expanded;
  int files_left = 2000;  // As in gcc.
  Expand(words, files_left, expanded);
  CcArguments arguments;
  std::string language = "none";
  for (size_t i = 0; i < expanded.size();) {
    const std::string& word = expanded[i];
    CcArgument argument = {Use::kOtherInput, {word}, "", word};
    if (word.starts_with('-') && word != "-") {
      argument = ParseOption(
          word, i + 1 < expanded.size() ? &expanded[i + 1] : nullptr);
    } else if (language == "none"
                   ? word.ends_with(".h") || word.ends_with(".hpp")
                   : language.ends_with("-header")) {
      argument.use = Use::kNoCode;
    } else if (const auto known = LanguageOfInput(word, language, driver)) {
      argument.language = *known;
      // A pipe can be read only once.
      if (std::error_code ignored;
          word != "-" && !std::filesystem::is_other(word, ignored)) {
        argument.use = Use::kCSource;
      }
    }
    if (argument.use == Use::kLanguage) language = argument.value;
    i += argument.words.size();
    arguments.all.push_back(std::move(argument));
  }
  return arguments;
}

Words CcArguments::With(std::initializer_list<Use> uses) const {
  Words words;
  for (const CcArgument& argument : all) {
    if (std::ranges::count(uses, argument.use) > 0) {
      words = std::move(words) + argument.words;
    }
  }
  return words;
}

const CcArgument* CcArguments::Last(
    std::initializer_list<std::string_view> names) const {
  for (const CcArgument& argument : std::views::reverse(all)) {
    if (std::ranges::count(names, argument.name) > 0) return &argument;
  }
  return nullptr;
}

Words SplitWords(std::string_view text) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && absl::ascii_isspace(c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::string JoinWords(const Words& words) {
  std::string text;
  for (const std::string& word : words) {
    text += '"';
    for (const char c : word) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += "\"\n";
  }
  return text;
}

}  // namespace polyloom
