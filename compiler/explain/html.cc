#include "compiler/explain/html.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/explain/generated_code.h"
#include "compiler/explain/page_css.h"
#include "compiler/explain/page_html.h"
#include "compiler/explain/page_js.h"
#include "compiler/explain/source_files.h"
#include "nlohmann/json.hpp"
#include "sdfg/io/text.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

using Json = nlohmann::json;

// Of a model's code, the page holds this many lines on either side of a site.
constexpr int64_t kLinesAround = 15;

// Builds the data that page.js shows. Sites, listings and files refer to each
// other by position.
class PageData {
 public:
  explicit PageData(const Explanation& explanation)
      : explanation_(explanation), code_(explanation.code) {
    for (const Site& site : explanation.sites) sites_.push_back(ToJson(site));
  }

  Json Build(absl::Span<const absl::StatusOr<Profile>> profiles) && {
    Json graphs = Json::array();
    for (size_t i = 0; i < explanation_.graphs.size(); ++i) {
      const Graph& graph = explanation_.graphs[i];
      AddListings(graph.source, "before");
      AddListings(graph.optimized, "after");
      graphs.push_back({{"name", graph.source.name},
                        {"sizes", TypicalSizes(graph.source)},
                        {"profile", ToJson(profiles[i])}});
    }
    Json layers = Json::array();
    for (const auto& [name, members] : explanation_.layers) {
      layers.push_back({{"name", name}, {"members", members}});
    }
    return {{"input", explanation_.input},
            {"isC", explanation_.is_c},
            {"settings", explanation_.settings},
            {"remarks", explanation_.remarks},
            {"caveat", explanation_.is_c && !explanation_.graphs.empty()
                           ? kRegionsMayDecline
                           : ""},
            {"code", explanation_.code},
            {"files", std::move(files_)},
            {"graphs", std::move(graphs)},
            {"layers", std::move(layers)},
            {"listings", std::move(listings_)},
            {"sites", std::move(sites_)}};
  }

 private:
  Json ToJson(const Site& site) {
    Json findings = Json::array();
    for (const Remark& remark : site.remarks) {
      Json parts = Json::array();
      for (const auto& [text, other] : explanation_.Render(site, remark)) {
        parts.push_back(other ? Json{{"site", *other}, {"text", text}}
                              : Json(text));
      }
      findings.push_back({{"aspect", Name(remark.topic)},
                          {"done", remark.outcome == Outcome::kDone},
                          {"heading", Heading(remark)},
                          {"parts", std::move(parts)}});
    }
    Json functions = Json::array();
    for (const auto [begin, end] : code_.For(site.location)) {
      functions.push_back({begin, end});
    }
    return {{"title", Title(site.location)},
            {"file", AddSource(site.location)},
            {"line", site.location.line},
            {"graph", site.graph ? Json(*site.graph) : Json()},
            {"summary", site.summary},
            {"findings", std::move(findings)},
            {"hosts", site.hosts},
            {"before", Json::array()},
            {"after", Json::array()},
            {"functions", std::move(functions)}};
  }

  // Returns the position of the file.
  size_t AddSource(const SourceLocation& location) {
    const auto [entry, is_new] =
        file_ids_.try_emplace(location.file, files_.size());
    if (is_new) {
      files_.push_back({{"path", location.file}, {"lines", Json::object()}});
    }
    const std::vector<std::string>& lines = sources_.Lines(location.file);
    const int64_t count = std::ssize(lines);
    const int64_t line = std::clamp<int64_t>(location.line, 0, count);
    const int64_t reach = !explanation_.is_c ? kLinesAround
                          : is_new           ? count
                                             : 0;
    for (int64_t i = std::max<int64_t>(line - reach, 1);
         i <= std::min(line + reach, count); ++i) {
      files_[entry->second]["lines"][absl::StrCat(i)] = lines[i - 1];
    }
    return entry->second;
  }

  // One for each top-level node. A line is its text and its site.
  void AddListings(const Sdfg& sdfg, const char* side) {
    for (const Node& root : sdfg.body) {
      Json lines = Json::array();
      std::set<size_t> sites;
      AddLines(sdfg, root, "", lines, sites);
      for (const size_t id : sites)
        sites_[id][side].push_back(listings_.size());
      listings_.push_back(std::move(lines));
    }
  }

  void AddLines(const Sdfg& sdfg, const Node& node, const std::string& indent,
                Json& lines, std::set<size_t>& sites) const {
    const std::vector<const Body*> bodies = BodiesOf(node);
    const std::optional<size_t> id =
        bodies.empty() ? explanation_.Find(node.location) : std::nullopt;
    if (id) sites.insert(*id);
    const std::string heading = polyloom::Heading(sdfg, node);
    for (const std::string_view line : absl::StrSplit(heading, '\n')) {
      lines.push_back(
          Json::array({absl::StrCat(indent, line), id ? Json(*id) : Json()}));
    }
    for (const Body* body : bodies) {
      if (body != bodies.front() && !body->empty()) {
        lines.push_back(Json::array({indent + "else", nullptr}));
      }
      for (const Node& inner : *body) {
        AddLines(sdfg, inner, indent + "  ", lines, sites);
      }
    }
  }

  Json ToJson(const absl::StatusOr<Profile>& profile) const {
    if (!profile.ok()) return {{"missing", profile.status().message()}};
    Json kernels = Json::array();
    for (const KernelProfile& kernel : profile->kernels) {
      std::vector<size_t> sites;
      for (const SourceLocation& place : kernel.sources) {
        if (const auto id = explanation_.Find(place)) sites.push_back(*id);
      }
      // The site that does the most comes first.
      std::ranges::stable_sort(
          sites, {}, [&](size_t id) { return -explanation_.sites[id].runs; });
      kernels.push_back(
          {{"sites", sites},
           {"function", kernel.function},
           {"seconds", kernel.seconds},
           {"limitSeconds", kernel.limit.seconds()},
           {"limit", kernel.limit.IsMemory() ? "memory" : "compute"}});
    }
    return {{"cpu", profile->machine.cpu},
            {"threads", profile->machine.threads},
            {"kernels", std::move(kernels)}};
  }

  const Explanation& explanation_;
  const GeneratedCode code_;
  SourceFiles sources_;
  std::map<std::string, size_t> file_ids_;
  Json files_ = Json::array();
  Json listings_ = Json::array();
  Json sites_ = Json::array();
};

}  // namespace

std::string ToHtml(const Explanation& explanation,
                   absl::Span<const absl::StatusOr<Profile>> profiles) {
  // Without a "<", no text of a user's can end the element that holds it.
  const std::string data =
      absl::StrReplaceAll(PageData(explanation)
                              .Build(profiles)
                              .dump(-1, ' ', /*ensure_ascii=*/false,
                                    Json::error_handler_t::replace),
                          {{"<", "\\u003c"}});
  return absl::StrReplaceAll(
      kPageHtml,
      {{"/*STYLE*/", kPageCss}, {"/*DATA*/", data}, {"/*SCRIPT*/", kPageJs}});
}

}  // namespace polyloom::explain
