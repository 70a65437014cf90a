#include "compiler/c_source.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "codegen/cuda/splice.h"
#include "codegen/openmp/splice.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/files.h"
#include "compiler/native/host_cpu.h"
#include "frontends/c/find_regions.h"
#include "frontends/c/syntax/parse.h"
#include "passes/gpu/coverage.h"
#include "passes/gpu/lower_to_threads.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

using c_frontend::FloatRules;
using c_frontend::Region;

struct Analysis {
  std::string text;
  std::vector<Region> regions;
};

FloatRules RulesOf(const CSourceOptions& options) {
  using enum FloatRules::Contraction;
  const bool is_strict = options.compile.float_mode == FloatMode::kStrict;
  return {.is_strict = is_strict,
          .contraction =
              options.contraction.value_or(is_strict ? kNever : kAnywhere),
          .sets_errno = options.sets_errno &&
                        options.compile.target != TargetKind::kCuda};
}

absl::StatusOr<Analysis> Analyze(const std::string& path,
                                 const CSourceOptions& options) {
  RETURN_IF_ERROR(ReadFile(path).status());
  ASSIGN_OR_RETURN(const std::unique_ptr<c_frontend::File> file,
                   c_frontend::Parse(path, options.flags));
  for (c_frontend::Function& function : file->functions) {
    function.rules = RulesOf(options);
  }
  auto [regions, remarks, left] =
      c_frontend::FindRegions(*file, options.least_work);
  for (const std::string& remark : remarks) {
    options.compile.remark({.text = Say(remark)});
  }
  if (options.left) std::ranges::for_each(left, options.left);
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

// Adds the optimized graph of a region to the generated code, and returns the C
// expression that tries it.
using AddRoutine =
    absl::FunctionRef<absl::StatusOr<std::string>(const Region&, Sdfg)>;

absl::StatusOr<std::vector<std::string>> FeaturesOf(
    const CSourceOptions& options) {
  const std::vector<std::string>& given = options.compile.cpu_features;
  return given.empty() ? CpuFeatures(options.compile.cpu) : given;
}

absl::StatusOr<std::string> AddRegion(Region& region,
                                      const CSourceOptions& options,
                                      AddRoutine add) {
  CompileOptions compile = options.compile;
  ASSIGN_OR_RETURN(compile.cpu_features, FeaturesOf(options));
  // Asking Linux for AMX would change which signal stacks the program may have.
  std::erase(compile.cpu_features, "amx-tile");
  ASSIGN_OR_RETURN(Sdfg optimized, Optimize(region.sdfg, compile));
  ASSIGN_OR_RETURN(std::string call, add(region, std::move(optimized)));
  region.premises.push_back(std::move(call));
  return absl::StrJoin(region.premises, " && ");
}

// The file's text, with a call in front of each region that `add` takes.
RewrittenSource AddCalls(Analysis& analysis, const CSourceOptions& options,
                         AddRoutine add) {
  const std::string_view text = analysis.text;
  RewrittenSource source;
  size_t done = 0;
  for (Region& region : analysis.regions) {
    const absl::StatusOr<std::string> ran = AddRegion(region, options, add);
    if (!ran.ok()) {
      options.compile.remark(
          {.location = region.location, .text = Say(ran.status().message())});
      if (options.left) {
        options.left({region.location, std::string(ran.status().message())});
      }
      continue;
    }
    if (options.taken) options.taken(region);
    // No line break is added, so all lines keep their numbers.
    const auto [begin, end] = region.range;
    absl::StrAppend(&source.text, text.substr(done, begin - done), "{ if (!(",
                    *ran, ")) { ", text.substr(begin, end - begin), " } }");
    done = end;
    ++source.regions;
  }
  source.text += text.substr(done);
  return source;
}

void PutOnTop(std::string_view code, const std::string& path,
              RewrittenSource& source) {
  // The path need not be UTF-8, and may hold a trigraph.
  const std::string name =
      absl::StrReplaceAll(absl::CEscape(path), {{"?", "\\?"}});
  source.text.insert(
      source.text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0,
      absl::StrCat(code, "#line 1 \"", name, "\"\n"));
}

absl::StatusOr<RewrittenSource> RewriteForCpu(const std::string& path,
                                              Analysis analysis,
                                              const CSourceOptions& options) {
  ASSIGN_OR_RETURN(std::vector<std::string> features, FeaturesOf(options));
  const FloatRules rules = RulesOf(options);
  openmp::Splice splice(
      {.scope = {UnusedPrefix(analysis.text), DefinedMacros(options.flags)},
       .cpu_features = std::move(features),
       .strict = rules.is_strict,
       .contracts = rules.contraction != FloatRules::Contraction::kNever,
       .threads = options.compile.threads,
       .least_work = options.least_work});
  RewrittenSource source =
      AddCalls(analysis, options, [&](const Region& region, Sdfg optimized) {
        return splice.Add(std::move(optimized), region.contract,
                          region.arguments);
      });
  if (source.regions > 0) PutOnTop(splice.Text(), path, source);
  return source;
}

absl::StatusOr<RewrittenSource> RewriteForGpu(const std::string& path,
                                              Analysis analysis,
                                              const CSourceOptions& options) {
  ASSIGN_OR_RETURN(cuda::Options printing, CudaOptionsOf(options.compile));
  printing.name = std::filesystem::path(path).stem();
  cuda::Splice splice(
      printing, {UnusedPrefix(analysis.text), DefinedMacros(options.flags)});
  RewrittenSource source =
      AddCalls(analysis, options, [&](const Region& region, Sdfg optimized) {
        gpu::LowerToThreads(optimized);
        return splice.Add(std::move(optimized), gpu::FindCoverage(region.sdfg),
                          region.contract, region.arguments);
      });
  if (options.separate_cuda) {
    source.cuda = splice.Standalone();
    PutOnTop(splice.Declarations(), path, source);
  } else if (source.regions > 0) {
    ASSIGN_OR_RETURN(
        const cuda::Image image,
        At(path, CompileKernels(splice.DeviceSource(), splice.Architecture())));
    PutOnTop(splice.Text(image), path, source);
  }
  return source;
}

}  // namespace

absl::StatusOr<RewrittenSource> RewriteCSource(const std::string& path,
                                               const CSourceOptions& options) {
  ASSIGN_OR_RETURN(Analysis analysis, Analyze(path, options));
  return options.compile.target == TargetKind::kCuda
             ? RewriteForGpu(path, std::move(analysis), options)
             : RewriteForCpu(path, std::move(analysis), options);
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
