#include "frontends/torch/pt2/location.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace polyloom::torch {
namespace {

bool IsInsidePyTorch(std::string_view file) {
  const std::string path = absl::StrReplaceAll(file, {{"\\", "/"}});
  return path.starts_with("<eval_with_key>") ||
         absl::StrContains(path, "-packages/torch/") ||
         absl::StrContains(path, "/torch/nn/");
}

}  // namespace

SourceLocation ParseLocation(std::string_view stack_trace,
                             std::string_view module_stack, std::string name) {
  SourceLocation location{.label = std::move(name)};
  // A frame begins: File "model.py", line 12, in forward
  for (std::string_view frame : absl::StrSplit(stack_trace, '\n')) {
    frame = absl::StripLeadingAsciiWhitespace(frame);
    if (!absl::ConsumePrefix(&frame, "File \"")) continue;
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(frame, "\", line ");
    const auto [file, rest] = parts;
    int64_t line = 0;
    if (absl::SimpleAtoi(rest.substr(0, rest.find(',')), &line) &&
        (location.file.empty() || !IsInsidePyTorch(file))) {
      location.file = file;
      location.line = line;
    }
  }
  // Modules are "key,path,class", joined by semicolons.
  const std::vector<std::string_view> module =
      absl::StrSplit(module_stack.substr(module_stack.rfind(';') + 1), ',');
  if (module.size() == 3 && !module[1].empty()) location.label = module[1];
  return location;
}

}  // namespace polyloom::torch
