#include "compiler/explain/explanation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace polyloom::explain {

Phrase List(absl::Span<const SiteId> sites) {
  constexpr size_t kMostNamed = 5;
  const size_t named =
      sites.size() > kMostNamed ? kMostNamed - 1 : sites.size();
  Phrase phrase;
  for (size_t i = 0; i < named; ++i) {
    const bool is_last = i + 1 == sites.size();
    phrase = Say(phrase, i == 0 ? "" : is_last ? " and " : ", ", sites[i]);
  }
  if (named == sites.size()) return phrase;
  return Say(phrase, " and ", sites.size() - named, " more");
}

std::string_view Name(Aspect aspect) {
  constexpr std::array<std::string_view, 5> kNames = {
      "fused", "tiled", "vectorized", "parallel", "note"};
  return kNames[static_cast<size_t>(aspect)];
}

bool Site::Has(Aspect aspect) const {
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return finding.aspect == aspect && finding.is_done;
  });
}

std::string Title(const SourceLocation& location) {
  return location.label.empty() ? location.ToString() : location.label;
}

std::string RelativeTitle(const SourceLocation& site,
                          const SourceLocation& other) {
  const std::string& label = other.label;
  if (label.empty() || label == site.label) {
    return other.file == site.file && other.line > 0
               ? absl::StrCat("line ", other.line)
               : other.ToString();
  }
  const auto shared = static_cast<size_t>(
      std::ranges::mismatch(label, site.label).in1 - label.begin());
  // Two parts of the name stay, and a number keeps what it counts.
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

std::string Mention(const Explanation& explanation, const Site& site,
                    SiteId other) {
  const SourceLocation& place = explanation[other].location;
  const std::string title = RelativeTitle(site.location, place);
  const auto is_namesake = [&](const Site& third) {
    return third.location.label == place.label &&
           third.location.line != place.line;
  };
  const bool is_ambiguous = !place.label.empty() &&
                            place.label != site.location.label &&
                            std::ranges::any_of(explanation.sites, is_namesake);
  return is_ambiguous ? absl::StrCat(title, " (line ", place.line, ")") : title;
}

std::string TypicalSizes(const Sdfg& sdfg) {
  std::vector<std::string> sizes;
  sizes.reserve(sdfg.symbols.size());
  for (const Symbol& symbol : sdfg.symbols) {
    sizes.push_back(absl::StrCat(symbol.name, " = ", Typical(symbol)));
  }
  return absl::StrJoin(sizes, ", ");
}

}  // namespace polyloom::explain
