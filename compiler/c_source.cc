#include "compiler/c_source.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iterator>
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
#include "absl/strings/substitute.h"
#include "codegen/cuda/splice.h"
#include "codegen/openmp/splice.h"
#include "compiler/c_gain.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/files.h"
#include "compiler/native/host_cpu.h"
#include "frontends/c/find_regions.h"
#include "frontends/c/syntax/parse.h"
#include "frontends/c/syntax/walk.h"
#include "passes/gpu/coverage.h"
#include "passes/gpu/lower_to_threads.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

using c_frontend::File;
using c_frontend::FloatRules;
using c_frontend::Region;

constexpr size_t kLongestTest = 400;  // In characters.

constexpr std::string_view kWithoutOpenMp = R"(#ifdef _OPENMP
enum { $0without_openmp = 0 };
#else
enum { $0without_openmp = 1 };
#endif
)";

FloatRules RulesOf(const CSourceOptions& options) {
  using enum FloatRules::Contraction;
  const bool is_strict = options.compile.float_mode == FloatMode::kStrict;
  return {.is_strict = is_strict,
          .contraction =
              options.contraction.value_or(is_strict ? kNever : kAnywhere),
          .sets_errno = options.sets_errno &&
                        options.compile.target != TargetKind::kCuda};
}

absl::StatusOr<std::unique_ptr<File>> Read(const std::string& path,
                                           const CSourceOptions& options) {
  RETURN_IF_ERROR(ReadFile(path).status());
  std::vector<std::string> flags = options.flags;
  flags.push_back(FlagFor(options.language));
  ASSIGN_OR_RETURN(std::unique_ptr<File> file,
                   c_frontend::Parse(path, flags, options.doubtful_lines));
  for (c_frontend::Function& function : file->functions) {
    function.rules = RulesOf(options);
  }
  return file;
}

std::vector<Region> FindRegions(
    const File& file, const CSourceOptions& options,
    absl::FunctionRef<absl::Status(Region&)> judge) {
  auto [regions, remarks, left] =
      c_frontend::FindRegions(file, options.least_work, judge);
  for (const std::string& remark : remarks) {
    options.compile.remark({.text = Say(remark)});
  }
  if (options.left) std::ranges::for_each(left, options.left);
  return regions;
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

library::FileScope ScopeOf(const File& file, const CSourceOptions& options) {
  return {UnusedPrefix(file.text), DefinedMacros(options.flags),
          options.language == Language::kCpp};
}

// Adds the optimized graph of a region to the generated code, and returns the C
// expression that tries it.
using AddRoutine = absl::FunctionRef<absl::StatusOr<std::string>(
    const Region&, Sdfg, bool is_tiled)>;

// Its call becomes the last of its premises.
absl::Status AddRegion(Region& region, const std::string& prefix,
                       const CSourceOptions& options, AddRoutine add) {
  CompileOptions compile = options.compile;
  std::vector<Remark> remarks;
  compile.remark = [&](const Remark& remark) { remarks.push_back(remark); };
  compile.wants_all_remarks = true;
  ASSIGN_OR_RETURN(Sdfg optimized, Optimize(region.sdfg, compile));
  const bool is_tiled = std::ranges::any_of(remarks, [](const Remark& remark) {
    return remark.topic == Topic::kTiled && remark.outcome == Outcome::kDone;
  });
  if (!options.compile.wants_all_remarks) {
    std::erase_if(remarks, [](const Remark& remark) {
      return remark.outcome != Outcome::kRefused;
    });
  }
  absl::StatusOr<std::string> call =
      add(region, std::move(optimized), is_tiled);
  // The loops inside it get remarks of their own.
  if (!call.ok() && !region.threading.shared.empty()) return call.status();
  for (const Remark& remark : remarks) {
    if (call.ok() || remark.outcome != Outcome::kDone)
      options.compile.remark(remark);
  }
  if (options.judged) options.judged(region, call.ok());
  RETURN_IF_ERROR(call.status());
  if (region.threading.ignores_pragmas) {
    region.premises.insert(region.premises.begin(), prefix + "without_openmp");
  }
  region.premises.push_back(*std::move(call));
  return absl::OkStatus();
}

// The file's text, with a call in front of each region that `add` takes.
RewrittenSource AddCalls(const File& file, const std::string& prefix,
                         const CSourceOptions& options, AddRoutine add) {
  const std::string_view text = file.text;
  RewrittenSource source;
  size_t done = 0;
  for (const Region& region : FindRegions(file, options, [&](Region& found) {
         return AddRegion(found, prefix, options, add);
       })) {
    const auto [begin, end] = region.range;
    absl::StrAppend(&source.text, text.substr(done, begin - done), "{ if (!(",
                    absl::StrJoin(region.premises, " && "), ")) { ");
    // All lines keep their numbers.
    if (region.line_of_directive) {
      absl::StrAppend(&source.text, "\n#line ", *region.line_of_directive,
                      "\n");
    }
    absl::StrAppend(&source.text, text.substr(begin, end - begin), " } }");
    done = end;
    ++source.regions;
  }
  source.text += text.substr(done);
  return source;
}

void PutOnTop(std::string_view code, const std::string& path,
              const std::string& prefix, RewrittenSource& source) {
  // The path need not be UTF-8, and may hold a trigraph.
  const std::string name =
      absl::StrReplaceAll(absl::CEscape(path), {{"?", "\\?"}});
  source.text.insert(
      source.text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0,
      absl::StrCat(code, absl::Substitute(kWithoutOpenMp, prefix), "#line 1 \"",
                   name, "\"\n"));
}

bool StartsThreads(const c_frontend::Function& function) {
  return AnyStatement(function.body, [](const c_frontend::Stmt& stmt) {
    return stmt.construct.starts_threads;
  });
}

absl::StatusOr<RewrittenSource> RewriteForCpu(const std::string& path,
                                              const File& file,
                                              CSourceOptions options) {
  std::vector<std::string>& features = options.compile.cpu_features;
  if (features.empty()) {
    ASSIGN_OR_RETURN(features, CpuFeatures(options.compile.cpu));
  }
  // Asking Linux for AMX would change which signal stacks the program may have.
  std::erase(features, "amx-tile");
  const FloatRules rules = RulesOf(options);
  const library::FileScope scope = ScopeOf(file, options);
  openmp::Splice splice(
      {.scope = scope,
       .cpu_features = features,
       .strict = rules.is_strict,
       .contracts = rules.contraction != FloatRules::Contraction::kNever,
       .vector_functions = options.vector_functions,
       .threads = options.compile.threads,
       .borrows_team = std::ranges::any_of(file.functions, StartsThreads)});
  RewrittenSource source = AddCalls(
      file, scope.prefix, options,
      [&](const Region& region, Sdfg optimized,
          bool is_tiled) -> absl::StatusOr<std::string> {
        ASSIGN_OR_RETURN(const Gain gain,
                         ExpectGain(region, optimized, is_tiled, options));
        const int64_t least_work = gain.least_work;
        CallContract contract = region.contract;
        std::ranges::copy(gain.requirements,
                          std::back_inserter(contract.requirements));
        ASSIGN_OR_RETURN(std::string call,
                         splice.Add(std::move(optimized), contract,
                                    {region.arguments, least_work,
                                     region.threading.threads}));
        // A short loop then pays for one comparison, and not for a call.
        if (region.rough_work.empty() ||
            region.rough_work.size() > kLongestTest)
          return call;
        return absl::StrCat(region.rough_work, " >= ", least_work, "UL && ",
                            call);
      });
  if (source.regions > 0) PutOnTop(splice.Text(), path, scope.prefix, source);
  return source;
}

absl::StatusOr<RewrittenSource> RewriteForGpu(const std::string& path,
                                              const File& file,
                                              const CSourceOptions& options) {
  ASSIGN_OR_RETURN(cuda::Options printing, CudaOptionsOf(options.compile));
  printing.name = std::filesystem::path(path).stem();
  const library::FileScope scope = ScopeOf(file, options);
  cuda::Splice splice(printing, scope);
  RewrittenSource source = AddCalls(
      file, scope.prefix, options,
      [&](const Region& region, Sdfg optimized,
          bool /*is_tiled*/) -> absl::StatusOr<std::string> {
        if (region.threading.is_in_team) {
          return Unsupported(
              "each of the program's threads would wait for the GPU");
        }
        if (!region.contract.tables.empty() || !region.contract.scans.empty()) {
          return Unsupported(
              "arrays of pointers, and subscripts from memory, are only for a "
              "CPU");
        }
        gpu::LowerToThreads(optimized);
        return splice.Add(std::move(optimized), gpu::FindCoverage(region.sdfg),
                          region.contract, region.arguments);
      });
  if (options.separate_cuda) {
    source.cuda = splice.Standalone();
    PutOnTop(splice.Declarations(), path, scope.prefix, source);
  } else if (source.regions > 0) {
    ASSIGN_OR_RETURN(
        const cuda::Image image,
        At(path, CompileKernels(splice.DeviceSource(), splice.Architecture())));
    PutOnTop(splice.Text(image), path, scope.prefix, source);
  }
  return source;
}

}  // namespace

absl::StatusOr<RewrittenSource> RewriteCSource(const std::string& path,
                                               const CSourceOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<File> file, Read(path, options));
  return options.compile.target == TargetKind::kCuda
             ? RewriteForGpu(path, *file, options)
             : RewriteForCpu(path, *file, options);
}

absl::StatusOr<std::vector<Sdfg>> ImportCSource(const std::string& path,
                                                const CSourceOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<File> file, Read(path, options));
  std::vector<Sdfg> graphs;
  for (Region& region :
       FindRegions(*file, options, [](Region&) { return absl::OkStatus(); })) {
    graphs.push_back(std::move(region.sdfg));
  }
  return graphs;
}

}  // namespace polyloom
