#include "compiler/c_source.h"

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/openmp/splice.h"
#include "compiler/files.h"
#include "compiler/native/host_cpu.h"
#include "frontends/c/find_regions.h"
#include "frontends/c/syntax/parse.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

using c_frontend::Region;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct Analysis {
  std::string text;
  std::vector<Region> regions;
};

absl::StatusOr<Analysis> Analyze(const std::string& path,
                                 const CSourceOptions& options) {
  RETURN_IF_ERROR(ReadFile(path).status());
  ASSIGN_OR_RETURN(const std::unique_ptr<c_frontend::File> file,
                   c_frontend::Parse(path, options.flags));
  auto [regions, remarks] = c_frontend::FindRegions(*file, options.least_work);
  for (const std::string& remark : remarks) options.remark(remark);
  return Analysis{std::move(file->text), std::move(regions)};
}

// The names that -D defines, without those that belong to the implementation.
std::vector<std::string> DefinedMacros(const std::vector<std::string>& flags) {
  std::vector<std::string> names;
  for (size_t i = 0; i < flags.size(); ++i) {
    if (!flags[i].starts_with("-D")) continue;
    const std::string definition = flags[i] == "-D" && i + 1 < flags.size()
                                       ? flags[++i]
                                       : flags[i].substr(2);
    if (!definition.empty() && absl::ascii_isalpha(definition[0])) {
      names.push_back(definition.substr(0, definition.find_first_of("=(")));
    }
  }
  return names;
}

std::string UnusedPrefix(std::string_view text) {
  std::string prefix = "polyloom_";
  for (int i = 2; absl::StrContains(text, prefix); ++i) {
    prefix = absl::StrCat("polyloom", i, "_");
  }
  return prefix;
}

// The C expression that tries the generated version of `region`.
absl::StatusOr<std::string> AddRegion(Region& region,
                                      const CSourceOptions& options,
                                      openmp::Splice& splice) {
  CompileOptions compile = options.compile;
  compile.remark = options.remark;
  ASSIGN_OR_RETURN(Sdfg optimized, Optimize(std::move(region.sdfg), compile));
  ASSIGN_OR_RETURN(
      std::string call,
      splice.Add(std::move(optimized), region.contract, region.arguments));
  region.premises.push_back(std::move(call));
  return absl::StrJoin(region.premises, " && ");
}

}  // namespace

absl::StatusOr<RewrittenSource> RewriteCSource(const std::string& path,
                                               const CSourceOptions& options) {
  ASSIGN_OR_RETURN(Analysis analysis, Analyze(path, options));
  ASSIGN_OR_RETURN(std::vector<std::string> features,
                   CpuFeatures(options.compile.cpu));
  const std::string_view text = analysis.text;
  openmp::Splice splice(
      {.prefix = UnusedPrefix(text),
       .macros = DefinedMacros(options.flags),
       .cpu_features = std::move(features),
       .strict = options.compile.float_mode == FloatMode::kStrict,
       .threads = options.compile.threads,
       .least_work = options.least_work});
  const std::string_view mark =
      text.starts_with(kByteOrderMark) ? kByteOrderMark : "";
  std::string body;
  size_t done = mark.size();
  int count = 0;
  for (Region& region : analysis.regions) {
    const absl::StatusOr<std::string> ran = AddRegion(region, options, splice);
    if (!ran.ok()) {
      options.remark(At(region.location.ToString(), ran.status()).message());
      continue;
    }
    // No line break is added, so all lines keep their numbers.
    const auto [begin, end] = region.range;
    absl::StrAppend(&body, text.substr(done, begin - done), "{ if (!(", *ran,
                    ")) { ", text.substr(begin, end - begin), " } }");
    done = end;
    ++count;
  }
  if (count == 0) return RewrittenSource{std::string(text)};
  return RewrittenSource{absl::StrCat(mark, splice.Text(), "#line 1 \"",
                                      absl::Utf8SafeCEscape(path), "\"\n", body,
                                      text.substr(done)),
                         count};
}

absl::StatusOr<std::vector<Sdfg>> ImportCSource(const std::string& path,
                                                const CSourceOptions& options) {
  ASSIGN_OR_RETURN(Analysis analysis, Analyze(path, options));
  std::vector<Sdfg> graphs;
  graphs.reserve(analysis.regions.size());
  for (Region& region : analysis.regions)
    graphs.push_back(std::move(region.sdfg));
  return graphs;
}

}  // namespace polyloom
