#include "compiler/explain/explain.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/cpu_target.h"
#include "compiler/explain/layers.h"
#include "compiler/explain/sites.h"
#include "compiler/explain/source_files.h"
#include "frontends/c/find_regions.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

// Fills in the traces and the code of an explanation.
using Compiler =
    absl::FunctionRef<absl::StatusOr<Explanation>(const CompileOptions&)>;

CompileOptions Watched(CompileOptions options, Tracer& tracer) {
  options.observe = [&](std::string_view stage, const Sdfg& sdfg) {
    tracer.Observe(stage, sdfg);
  };
  options.remark = [&](const Remark& remark) {
    tracer.Hear(remark.ToString());
  };
  return options;
}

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

absl::StatusOr<Explanation> Examine(Compiler compile,
                                    const CompileOptions& options) {
  ASSIGN_OR_RETURN(Explanation explanation, compile(options));
  ASSIGN_OR_RETURN(explanation.settings, Describe(options));
  ASSIGN_OR_RETURN(const Target target, TargetOfCpu(options.cpu));
  options.progress("reading the result");
  for (size_t trace = 0; trace < explanation.traces.size(); ++trace) {
    AddSites(trace,
             {options.optimize, options.float_mode,
              options.target == TargetKind::kCuda, target},
             explanation);
  }
  return explanation;
}

// The only sure way to know what --fp strict has prevented is to do without it.
void BlameStrictness(const Site& relaxed, Site& strict) {
  for (const Aspect aspect :
       {Aspect::kTiled, Aspect::kVectorized, Aspect::kParallel}) {
    std::vector<Finding>& findings = strict.findings;
    const auto first = std::ranges::find(findings, aspect, &Finding::aspect);
    if (first == findings.end() || strict.Has(aspect) || !relaxed.Has(aspect)) {
      continue;
    }
    const auto position = first - findings.begin();
    std::erase_if(findings, [&](const Finding& finding) {
      return finding.aspect == aspect && !finding.is_dependence;
    });
    findings.insert(
        findings.begin() + position,
        {aspect, false,
         Say("strict floating point prevents it; with --fp relaxed: ",
             std::ranges::find(relaxed.findings, aspect, &Finding::aspect)
                 ->text)});
  }
}

absl::StatusOr<Explanation> Explain(Compiler compile,
                                    const CompileOptions& options) {
  ASSIGN_OR_RETURN(Explanation explanation, Examine(compile, options));
  if (!options.optimize || options.float_mode != FloatMode::kStrict) {
    return explanation;
  }
  CompileOptions relaxed = options;
  relaxed.float_mode = FloatMode::kRelaxed;
  const absl::StatusOr<Explanation> other = Examine(compile, relaxed);
  if (!other.ok()) return explanation;
  for (Site& site : explanation.sites) {
    const auto twin =
        std::ranges::find(other->sites, site.location, &Site::location);
    if (twin != other->sites.end()) BlameStrictness(*twin, site);
  }
  return explanation;
}

std::vector<SiteId> AllSites(const Explanation& explanation) {
  std::vector<SiteId> ids(explanation.sites.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = SiteId{i};
  return ids;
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

Site SiteOf(const c_frontend::LeftLoop& loop) {
  std::string_view reason = loop.reason;
  const bool has_other_line =
      !absl::ConsumePrefix(&reason, loop.location.ToString() + ": ") &&
      absl::ConsumePrefix(&reason, loop.location.file + ":");
  return {.location = loop.location,
          .findings = {{Aspect::kNote, false,
                        Say(has_other_line ? "line " : "", reason)}}};
}

// The frontend stores the last value of a loop's counter on the loop's line.
bool OnlyKeepsACounter(const Explanation& explanation, const Site& site) {
  if (!site.trace) return false;
  bool has_loop = false;
  bool has_work = false;
  const Sdfg& source = explanation.traces[*site.trace].source;
  for (const Node& root : source.body) {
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
  const auto compile =
      [&](const CompileOptions& given) -> absl::StatusOr<Explanation> {
    Tracer tracer;
    ASSIGN_OR_RETURN(library::Source generated,
                     CompileToSource(sdfg, Watched(given, tracer)));
    Explanation explanation{.input = input,
                            .code = std::move(generated.source)};
    explanation.traces.push_back(tracer.Finish());
    return explanation;
  };
  ASSIGN_OR_RETURN(Explanation explanation,
                   At(input, Explain(compile, options)));
  explanation.layers = GroupLayers(explanation, AllSites(explanation));
  return explanation;
}

absl::StatusOr<Explanation> ExplainCSource(const std::string& path,
                                           const CSourceOptions& options) {
  const auto compile =
      [&](const CompileOptions& given) -> absl::StatusOr<Explanation> {
    Explanation explanation{.input = path, .is_c = true};
    Tracer tracer;
    CSourceOptions watched = options;
    watched.compile = Watched(given, tracer);
    // The stages of a region take no time worth telling of.
    watched.compile.progress = [](std::string_view) {};
    watched.separate_cuda = given.target == TargetKind::kCuda;
    watched.taken = [&](const c_frontend::Region& region) {
      explanation.traces.emplace_back(tracer.Finish()).spellings =
          region.spellings;
    };
    watched.left = [&](const c_frontend::LeftLoop& loop) {
      explanation.sites.push_back(SiteOf(loop));
    };
    ASSIGN_OR_RETURN(RewrittenSource source, RewriteCSource(path, watched));
    explanation.code =
        std::move(watched.separate_cuda ? source.cuda : source.text);
    return explanation;
  };
  ASSIGN_OR_RETURN(Explanation explanation, Explain(compile, options.compile));

  SourceFiles files;
  for (Site& site : explanation.sites) {
    const std::vector<std::string>& lines = files.Lines(site.location.file);
    if (site.location.line >= 1 && site.location.line <= std::ssize(lines)) {
      site.summary = absl::StripAsciiWhitespace(lines[site.location.line - 1]);
    }
  }
  std::vector<SiteId> order = AllSites(explanation);
  std::erase_if(order, [&](SiteId id) {
    return OnlyKeepsACounter(explanation, explanation[id]);
  });
  std::ranges::stable_sort(
      order, {}, [&](SiteId id) { return explanation[id].location.line; });
  explanation.layers = GroupLayers(explanation, order);
  return explanation;
}

}  // namespace polyloom::explain
