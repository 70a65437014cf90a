#include "compiler/layer_names.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace polyloom {
namespace {

// Text at the even positions, and digits at the odd ones.
std::vector<std::string> SplitAtNumbers(std::string_view name) {
  std::vector<std::string> pieces(1);
  for (const char c : name) {
    if (absl::ascii_isdigit(c) == (pieces.size() % 2 == 1)) {
      pieces.emplace_back();
    }
    pieces.back() += c;
  }
  return pieces;
}

// As in "{0-3,5}".
std::string Ranges(const std::vector<std::string>& numbers) {
  const auto follows = [&](size_t i) {
    int64_t last = 0;
    return absl::SimpleAtoi(numbers[i - 1], &last) && last < INT64_MAX &&
           numbers[i] == absl::StrCat(last + 1);
  };
  std::vector<std::string> ranges;
  for (size_t begin = 0, end = 1; begin < numbers.size(); begin = end++) {
    while (end < numbers.size() && follows(end)) ++end;
    ranges.push_back(end - begin == 1
                         ? numbers[begin]
                         : absl::StrCat(numbers[begin], "-", numbers[end - 1]));
  }
  return absl::StrCat("{", absl::StrJoin(ranges, ","), "}");
}

}  // namespace

std::string LayerPattern(const SourceLocation& location) {
  std::vector<std::string> pieces = SplitAtNumbers(location.label);
  for (size_t i = 1; i < pieces.size(); i += 2) pieces[i] = "0";
  return absl::StrCat(location.line, ":", location.file.size(), ":",
                      location.file, absl::StrJoin(pieces, ""));
}

std::string NameOfLayers(absl::Span<const std::string> labels) {
  std::vector<std::string> name = SplitAtNumbers(labels.front());
  std::vector<std::vector<std::string>> values(name.size());
  std::vector<absl::flat_hash_set<std::string>> seen(name.size());
  for (const std::string& label : labels) {
    for (size_t i = 0; const std::string& piece : SplitAtNumbers(label)) {
      if (seen[i].insert(piece).second) values[i].push_back(piece);
      ++i;
    }
  }
  double combinations = 1;
  for (const auto& each : values)
    combinations *= static_cast<double>(each.size());
  const bool is_exact = combinations == static_cast<double>(labels.size());
  for (size_t i = 0; i < name.size(); ++i) {
    if (values[i].size() > 1) name[i] = is_exact ? Ranges(values[i]) : "*";
  }
  return absl::StrJoin(name, "");
}

}  // namespace polyloom
