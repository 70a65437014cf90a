#include "compiler/explain/layers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace polyloom::explain {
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

using Key = std::vector<std::string>;

void AddWithoutNumbers(const SourceLocation& location, Key& key) {
  key.push_back(absl::StrCat(location.line, ":", location.file));
  const std::vector<std::string> pieces = SplitAtNumbers(location.label);
  for (size_t i = 0; i < pieces.size(); ++i) {
    key.push_back(i % 2 == 0 ? pieces[i] : "0");
  }
}

Key KeyOf(const Explanation& explanation, SiteId id) {
  const Site& site = explanation[id];
  if (site.location.label.empty()) {
    return {absl::StrCat(static_cast<size_t>(id))};
  }
  Key key = {site.summary};
  AddWithoutNumbers(site.location, key);
  for (const Finding& finding : site.findings) {
    key.push_back(absl::StrCat(Name(finding.aspect), finding.is_done));
    for (const auto& part : finding.text.parts) {
      if (const SiteId* other = std::get_if<SiteId>(&part)) {
        AddWithoutNumbers(explanation[*other].location, key);
      } else {
        key.push_back(std::get<std::string>(part));
      }
    }
  }
  return key;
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

// It lists the numbers if it then names the members exactly, and else has
// stars.
std::string NameOf(const Explanation& explanation,
                   const std::vector<SiteId>& members) {
  std::vector<std::string> name =
      SplitAtNumbers(Title(explanation[members[0]].location));
  if (members.size() == 1) return absl::StrJoin(name, "");
  std::vector<std::vector<std::string>> values(name.size());
  for (const SiteId member : members) {
    const auto pieces = SplitAtNumbers(explanation[member].location.label);
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (std::ranges::count(values[i], pieces[i]) == 0) {
        values[i].push_back(pieces[i]);
      }
    }
  }
  double combinations = 1;
  for (const auto& seen : values) {
    combinations *= static_cast<double>(seen.size());
  }
  const bool is_exact = combinations == static_cast<double>(members.size());
  for (size_t i = 0; i < name.size(); ++i) {
    if (values[i].size() > 1) name[i] = is_exact ? Ranges(values[i]) : "*";
  }
  return absl::StrJoin(name, "");
}

}  // namespace

std::vector<Layers> GroupLayers(const Explanation& explanation,
                                absl::Span<const SiteId> order) {
  std::vector<Layers> groups;
  std::map<Key, size_t> positions;
  for (const SiteId id : order) {
    const auto [entry, is_new] =
        positions.try_emplace(KeyOf(explanation, id), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].members.push_back(id);
  }
  for (Layers& group : groups) group.name = NameOf(explanation, group.members);
  return groups;
}

}  // namespace polyloom::explain
