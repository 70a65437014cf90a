#include "tests/cuda/emulator/sabotage.h"

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/cuda/emulator/api.h"

namespace polyloom::emulator {

std::string Sabotaged(std::string source) {
  constexpr std::string_view kKernel = "extern \"C\" __global__";
  const std::string rules = Setting("SABOTAGE").value_or("");
  std::string code;
  for (const std::string_view rule :
       absl::StrSplit(rules, '\n', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(rule, " => ");
    if (absl::StrContains(source, parts.first)) code += parts.second;
  }
  if (code.empty()) return source;
  for (size_t at = source.find(kKernel); at != std::string::npos;
       at = source.find(kKernel, at + 1)) {
    source.insert(source.find('{', at) + 1, code);
  }
  return absl::StrCat(R"(extern "C" int pause();)",
                      R"(extern "C" long emulator_microseconds();)",
                      R"(extern "C" void emulator_take_microseconds(int);)",
                      "\n", source);
}

}  // namespace polyloom::emulator
