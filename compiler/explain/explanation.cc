#include "compiler/explain/explanation.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace polyloom::explain {
namespace {

constexpr size_t kMostNamed = 5;

// Two parts of the label stay, and a number keeps what it counts.
std::string Shortened(const std::string& label, const std::string& context) {
  const auto shared = static_cast<size_t>(
      std::ranges::mismatch(label, context).in1 - label.begin());
  size_t begin = 0;
  for (size_t i = 0; i < shared && i + 1 < label.size(); ++i) {
    if ((label[i] == '.' || label[i] == '/') &&
        !absl::ascii_isdigit(label[i + 1]) &&
        label.find_first_of("./", i + 1) != std::string::npos) {
      begin = i + 1;
    }
  }
  return label.substr(begin);
}

std::string Mention(const Explanation& explanation, const SourceLocation& here,
                    const SourceLocation& other) {
  if (other.label.empty() || other.label == here.label) {
    return other.file == here.file && other.line > 0
               ? absl::StrCat("line ", other.line)
               : other.ToString();
  }
  const std::string name = Shortened(other.label, here.label);
  const auto lines = explanation.lines_by_label.find(other.label);
  return lines != explanation.lines_by_label.end() && lines->second > 1
             ? absl::StrCat(name, " (line ", other.line, ")")
             : name;
}

std::string AsWritten(const std::string& access, const Graph& graph) {
  const std::string in_c = absl::StrReplaceAll(access, {{"//", "/"}});
  const auto spelled = graph.spellings.find(in_c);
  return spelled == graph.spellings.end() ? in_c : spelled->second;
}

}  // namespace

Site& Explanation::SiteAt(const SourceLocation& location) {
  const auto [entry, is_new] =
      positions.try_emplace(location.ToString(), sites.size());
  if (is_new) {
    sites.push_back({location});
    ++lines_by_label[location.label];
  }
  return sites[entry->second];
}

std::optional<size_t> Explanation::Find(const SourceLocation& location) const {
  const auto found = positions.find(location.ToString());
  if (found == positions.end()) return std::nullopt;
  return found->second;
}

std::vector<Words> Explanation::Render(const Site& site,
                                       const Remark& remark) const {
  std::vector<Words> words;
  for (const auto& [text, places, is_access] : remark.text) {
    words.push_back({is_access && site.graph
                         ? AsWritten(text, graphs[*site.graph])
                         : text});
    const size_t named =
        places.size() > kMostNamed ? kMostNamed - 1 : places.size();
    for (size_t i = 0; i < named; ++i) {
      if (i > 0) words.push_back({i + 1 == places.size() ? " and " : ", "});
      words.push_back(
          {Mention(*this, site.location, places[i]), Find(places[i])});
    }
    if (named < places.size()) {
      words.push_back({absl::StrCat(" and ", places.size() - named, " more")});
    }
  }
  return words;
}

std::string Title(const SourceLocation& location) {
  return location.label.empty() ? location.ToString() : location.label;
}

std::string_view Name(Topic topic) {
  switch (topic) {
    case Topic::kMoved:
    case Topic::kFused:
      return "fused";
    case Topic::kTiled:
      return "tiled";
    case Topic::kVectorized:
      return "vectorized";
    case Topic::kParallel:
      return "parallel";
    default:
      return "note";
  }
}

std::string Heading(const Remark& remark) {
  if (remark.outcome == Outcome::kDone) return std::string(Name(remark.topic));
  if (remark.topic == Topic::kNote) return "left as it is";
  return absl::StrCat("not ", Name(remark.topic));
}

std::string TypicalSizes(const Sdfg& sdfg) {
  return absl::StrJoin(
      sdfg.symbols, ", ", [](std::string* out, const Symbol& symbol) {
        absl::StrAppend(out, symbol.name, " = ", Typical(symbol));
      });
}

}  // namespace polyloom::explain
