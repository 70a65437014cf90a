#include "compiler/explain/generated_code.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "codegen/library/execute.h"

namespace polyloom::explain {

// Identical layers share a function, so it takes the comments at the calls to
// find a layer's. A function comes before its calls.
GeneratedCode::GeneratedCode(std::string_view code) {
  const std::vector<std::string_view> lines = absl::StrSplit(code, '\n');
  std::vector<LineRange> functions;
  std::vector<std::string_view> comments;
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string_view line = absl::StripLeadingAsciiWhitespace(lines[i]);
    if (line.starts_with("// ")) {
      comments.push_back(line);
      continue;
    }
    if (line.size() == lines[i].size()) {
      if (absl::StrContains(line, "__global__ ") ||
          line.starts_with("__attribute__((noinline))")) {
        const auto last = std::find(lines.begin() + i, lines.end() - 1, "}");
        functions.push_back({i, static_cast<size_t>(last - lines.begin()) + 1});
      }
      comments.clear();
      continue;
    }
    if (comments.empty()) continue;
    LineRange callee{i, i + 1};
    if (size_t number = 0;
        absl::ConsumePrefix(&line, "PL_LAUNCH(") &&
        absl::SimpleAtoi(line.substr(0, line.find(',')), &number) &&
        number < functions.size()) {
      callee = functions[number];
    } else {
      const std::string head =
          absl::StrCat(" ", line.substr(0, line.find('(')), "(");
      const auto found = std::ranges::find_if(functions, [&](LineRange range) {
        return absl::StrContains(lines[range.begin], head);
      });
      if (found != functions.end()) callee = *found;
    }
    for (const std::string_view comment : comments) {
      by_comment_[std::string(comment)].insert(callee);
    }
    comments.clear();
  }
}

std::set<LineRange> GeneratedCode::For(const SourceLocation& location) const {
  for (const std::string& comment :
       library::LocationComments({Barrier(), location})) {
    const auto found = by_comment_.find(comment);
    if (found != by_comment_.end()) return found->second;
  }
  return {};
}

}  // namespace polyloom::explain
