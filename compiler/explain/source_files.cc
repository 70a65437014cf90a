#include "compiler/explain/source_files.h"

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/files.h"
#include "frontends/c/syntax/language.h"

namespace polyloom::explain {

const std::vector<std::string>& SourceFiles::Lines(const std::string& path) {
  const auto [entry, is_new] = lines_.try_emplace(path);
  const bool is_source = absl::EndsWithIgnoreCase(path, ".py") ||
                         LanguageOf(path) ||
                         absl::EndsWithIgnoreCase(path, ".h");
  if (std::error_code ignored;
      !is_new || !is_source || path.find('\0') != std::string::npos ||
      !std::filesystem::is_regular_file(path, ignored)) {
    return entry->second;
  }
  if (const absl::StatusOr<std::string> file = ReadFile(path); file.ok()) {
    const std::string text =
        absl::StrReplaceAll(absl::StripPrefix(*file, "\xEF\xBB\xBF"),
                            {{"\r\n", "\n"}, {"\r", "\n"}});
    entry->second = absl::StrSplit(absl::StripSuffix(text, "\n"), '\n');
  }
  return entry->second;
}

}  // namespace polyloom::explain
