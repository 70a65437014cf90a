#include "compiler/explain/explain.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/cpu_target.h"
#include "compiler/explain/sites.h"
#include "compiler/explain/source_files.h"
#include "compiler/layer_names.h"
#include "frontends/c/find_regions.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

// Fills in the graphs and the code of an explanation. The graph that it is
// given is the one that has last been optimized.
using Compiler = absl::FunctionRef<absl::StatusOr<Explanation>(
    const CompileOptions&, Graph&)>;

absl::StatusOr<std::string> Describe(const CompileOptions& options) {
  std::string text = absl::StrCat("--target ", Name(options.target));
  if (options.target == TargetKind::kCuda) {
    ASSIGN_OR_RETURN(const int architecture, ArchitectureOf(options.gpu));
    absl::StrAppend(&text, " for sm_", architecture);
  } else {
    absl::StrAppend(&text, " for ", CpuName(options.cpu));
  }
  if (!options.optimize) text += ", -O0";
  if (options.float_mode == FloatMode::kStrict) text += ", --fp strict";
  return text;
}

absl::StatusOr<Explanation> Listen(Compiler compile, CompileOptions options) {
  Graph graph;
  std::vector<Remark> remarks;
  options.observe = [&](std::string_view stage, const Sdfg& sdfg) {
    (stage.empty() ? graph.source : graph.optimized) = sdfg;
  };
  // The C frontend's have no location, and come as loops that are left too.
  options.remark = [&](const Remark& remark) {
    if (remark.location != SourceLocation()) remarks.push_back(remark);
  };
  options.wants_all_remarks = true;
  ASSIGN_OR_RETURN(Explanation explanation, compile(options, graph));
  ASSIGN_OR_RETURN(explanation.settings, Describe(options));
  AddSites(explanation);
  for (const Site& site : explanation.sites) {
    if (options.optimize || !site.graph) continue;
    for (const Topic topic :
         {Topic::kFused, Topic::kTiled, Topic::kVectorized, Topic::kParallel}) {
      remarks.push_back(
          {topic, Outcome::kMissed, site.location, Say("optimization is off")});
    }
  }
  AddRemarks(std::move(remarks), explanation);
  return explanation;
}

void BlameStrictness(const Site& relaxed, Site& strict) {
  for (const Topic topic :
       {Topic::kTiled, Topic::kVectorized, Topic::kParallel}) {
    // What was done comes first.
    const auto gain = std::ranges::find(relaxed.remarks, topic, &Remark::topic);
    const auto first = std::ranges::find(strict.remarks, topic, &Remark::topic);
    if (gain == relaxed.remarks.end() || gain->outcome != Outcome::kDone ||
        first == strict.remarks.end() || first->outcome == Outcome::kDone) {
      continue;
    }
    const auto position = first - strict.remarks.begin();
    std::erase_if(strict.remarks, [&](const Remark& remark) {
      return remark.topic == topic && remark.outcome == Outcome::kMissed;
    });
    strict.remarks.insert(
        strict.remarks.begin() + position,
        {topic, Outcome::kMissed, strict.location,
         Say("strict floating point prevents it; with --fp relaxed: ",
             gain->text)});
  }
}

// The only sure way to know what --fp strict has prevented is to do without it.
absl::StatusOr<Explanation> Explain(Compiler compile, CompileOptions options) {
  ASSIGN_OR_RETURN(Explanation explanation, Listen(compile, options));
  if (!options.optimize || options.float_mode != FloatMode::kStrict) {
    return explanation;
  }
  options.float_mode = FloatMode::kRelaxed;
  const absl::StatusOr<Explanation> relaxed = Listen(compile, options);
  if (!relaxed.ok()) return explanation;
  for (Site& site : explanation.sites) {
    if (const auto twin = relaxed->Find(site.location)) {
      BlameStrictness(relaxed->sites[*twin], site);
    }
  }
  return explanation;
}

// Equal for sites that are alike but for the numbers in the names of modules.
std::vector<std::string> PatternOf(const Site& site) {
  std::vector<std::string> pattern = {site.summary,
                                      LayerPattern(site.location)};
  for (const Remark& remark : site.remarks) {
    pattern.push_back(Heading(remark));
    for (const Phrase& phrase : remark.text) {
      pattern.push_back(phrase.text);
      for (const SourceLocation& place : phrase.places) {
        pattern.push_back(LayerPattern(place));
      }
    }
  }
  return pattern;
}

std::vector<Layers> GroupLayers(const std::vector<Site>& sites) {
  std::vector<Layers> groups;
  std::map<std::vector<std::string>, size_t> positions;
  for (size_t id = 0; id < sites.size(); ++id) {
    const auto [entry, is_new] =
        positions.try_emplace(PatternOf(sites[id]), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].members.push_back(id);
  }
  for (Layers& group : groups) {
    std::vector<std::string> titles;
    for (const size_t id : group.members)
      titles.push_back(Title(sites[id].location));
    group.name = NameOfLayers(titles);
  }
  return groups;
}

// A graph that was built without locations goes by the names of its results.
void FillInLocations(const Sdfg& sdfg, Node& node,
                     const SourceLocation& around) {
  const bool is_known = node.location != SourceLocation();
  const SourceLocation known = is_known ? node.location : around;
  node.location = known;
  if (known == SourceLocation()) {
    const std::vector<ContainerId> results = ContainersOf(node, Access::kWrite);
    if (!results.empty()) node.location.label = sdfg[results.back()].name;
  }
  for (Body* body : BodiesOf(node)) {
    for (Node& inner : *body) FillInLocations(sdfg, inner, known);
  }
}

Remark RemarkOn(const c_frontend::LeftLoop& loop) {
  std::string_view reason = loop.reason;
  const bool has_other_line =
      !absl::ConsumePrefix(&reason, loop.location.ToString() + ": ") &&
      absl::ConsumePrefix(&reason, loop.location.file + ":");
  return {Topic::kNote, Outcome::kMissed, loop.location,
          Say(has_other_line ? "line " : "", reason)};
}

// The frontend stores the last value of a loop's counter on the loop's line.
bool OnlyKeepsACounter(const Explanation& explanation, const Site& site) {
  if (!site.graph) return false;
  bool has_loop = false;
  bool has_work = false;
  for (const Node& root : explanation.graphs[*site.graph].source.body) {
    ForEachNode(root, [&](const Node& node) {
      if (node.location != site.location) return;
      has_loop |= node.As<Loop>() != nullptr;
      const auto* tasklet = node.As<Tasklet>();
      has_work |=
          tasklet != nullptr && (!tasklet->output.subscripts.empty() ||
                                 !ContainersOf(node, Access::kRead).empty());
    });
  }
  return has_loop && !has_work;
}

}  // namespace

absl::StatusOr<Explanation> ExplainModel(const std::string& input, Sdfg sdfg,
                                         const CompileOptions& options) {
  for (Node& node : sdfg.body) FillInLocations(sdfg, node, {});
  const auto compile = [&](const CompileOptions& given,
                           Graph& graph) -> absl::StatusOr<Explanation> {
    ASSIGN_OR_RETURN(library::Source generated, CompileToSource(sdfg, given));
    return Explanation{.input = input,
                       .graphs = {std::move(graph)},
                       .code = std::move(generated.source)};
  };
  ASSIGN_OR_RETURN(Explanation explanation,
                   At(input, Explain(compile, options)));
  explanation.layers = GroupLayers(explanation.sites);
  return explanation;
}

absl::StatusOr<Explanation> ExplainCSource(const std::string& path,
                                           const CSourceOptions& options) {
  const auto compile = [&](const CompileOptions& given,
                           Graph& graph) -> absl::StatusOr<Explanation> {
    Explanation explanation{.input = path, .is_c = true};
    CSourceOptions watched = options;
    watched.compile = given;
    // The stages of a region take no time worth telling of.
    watched.compile.progress = [](std::string_view) {};
    watched.separate_cuda = given.target == TargetKind::kCuda;
    watched.judged = [&](const c_frontend::Region& region, bool) {
      explanation.graphs.emplace_back(std::move(graph)).spellings =
          region.spellings;
    };
    watched.left = [&](const c_frontend::LeftLoop& loop) {
      explanation.SiteAt(loop.location).remarks.push_back(RemarkOn(loop));
    };
    ASSIGN_OR_RETURN(RewrittenSource source, RewriteCSource(path, watched));
    explanation.code =
        std::move(watched.separate_cuda ? source.cuda : source.text);
    return explanation;
  };
  ASSIGN_OR_RETURN(Explanation explanation, Explain(compile, options.compile));

  SourceFiles files;
  for (size_t id = 0; id < explanation.sites.size(); ++id) {
    Site& site = explanation.sites[id];
    const std::vector<std::string>& lines = files.Lines(site.location.file);
    if (site.location.line >= 1 && site.location.line <= std::ssize(lines)) {
      site.summary = absl::StripAsciiWhitespace(lines[site.location.line - 1]);
    }
    if (OnlyKeepsACounter(explanation, site)) continue;
    explanation.layers.push_back({Title(site.location), {id}});
  }
  std::ranges::stable_sort(explanation.layers, {}, [&](const Layers& line) {
    return explanation.sites[line.members[0]].location.line;
  });
  return explanation;
}

}  // namespace polyloom::explain
