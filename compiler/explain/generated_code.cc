#include "compiler/explain/generated_code.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "codegen/library/execute.h"
#include "codegen/library/kernel_text.h"

namespace polyloom::explain {

namespace {

// The kernels of a source, by what calls them.
class Kernels {
 public:
  explicit Kernels(std::string_view code) {
    const char* counted = code.data();
    size_t line = 0;
    for (const auto& [name, definition] : library::FindKernels(code)) {
      line += std::count(counted, definition.data(), '\n');
      counted = definition.data();
      const size_t length = std::ranges::count(definition, '\n');
      ranges_.push_back({line, line + length});
      by_name_.try_emplace(name, ranges_.back());
    }
  }

  std::optional<LineRange> CalledBy(std::string_view statement) const {
    if (size_t number = 0;
        absl::ConsumePrefix(&statement, "PL_LAUNCH(") &&
        absl::SimpleAtoi(statement.substr(0, statement.find(',')), &number) &&
        number < ranges_.size()) {
      return ranges_[number];
    }
    const auto found = by_name_.find(statement.substr(0, statement.find('(')));
    if (found == by_name_.end()) return std::nullopt;
    return found->second;
  }

 private:
  std::vector<LineRange> ranges_;
  std::map<std::string_view, LineRange> by_name_;
};

}  // namespace

// Identical layers share a function, so it takes the comments at the calls to
// find a layer's.
GeneratedCode::GeneratedCode(std::string_view code) {
  const Kernels kernels(code);
  const std::vector<std::string_view> lines = absl::StrSplit(code, '\n');
  std::vector<std::string_view> comments;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = absl::StripLeadingAsciiWhitespace(lines[i]);
    if (line.starts_with("// ")) {
      comments.push_back(line);
      continue;
    }
    const bool is_in_function = line.size() < lines[i].size();
    if (!is_in_function) comments.clear();
    for (const std::string_view comment : comments) {
      by_comment_[std::string(comment)].insert(
          kernels.CalledBy(line).value_or(LineRange{i, i + 1}));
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
