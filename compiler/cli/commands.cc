#include "compiler/cli/commands.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "codegen/library/side_files.h"
#include "compiler/c_source.h"
#include "compiler/cache/cache.h"
#include "compiler/check.h"
#include "compiler/cli/c_commands.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/npy.h"
#include "compiler/cli/progress.h"
#include "compiler/cuda/gpu.h"
#include "compiler/files.h"
#include "compiler/import.h"
#include "compiler/library_files.h"
#include "compiler/program.h"
#include "compiler/tune/use_recipes.h"
#include "compiler/usable_inputs.h"
#include "nlohmann/json.hpp"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/io/dot.h"
#include "sdfg/io/json.h"
#include "sdfg/io/text.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

// The text, JSON or drawing of a graph.
absl::StatusOr<std::string> Show(Sdfg sdfg, const Request& request,
                                 const CompileOptions& options) {
  if (options.optimize) {
    ASSIGN_OR_RETURN(sdfg,
                     At(request.model, Optimize(std::move(sdfg), options)));
  }
  return request.emit == "sdfg"  ? ToJson(sdfg)
         : request.emit == "dot" ? ToDot(sdfg)
                                 : ToText(sdfg);
}

// The user's own code is not for nvcc, which cannot take C.
absl::Status WriteCudaAndC(const Request& request,
                           const RewrittenSource& source) {
  const fs::path host =
      fs::path(request.output)
          .replace_extension(request.language() == Language::kC ? ".host.c"
                                                                : ".host.cc");
  RETURN_IF_ERROR(CheckIsNoInput(request, host));
  if (std::error_code ignored; fs::is_other(request.output, ignored)) {
    return Invalid(request.output,
                   ": not a regular file, so the C file has no place");
  }
  return WriteFiles({{request.output, {source.cuda}},
                     {host, {source.text}, library::kSourceMark}});
}

absl::Status CompileC(const Request& request) {
  CSourceOptions options = CSourceOptionsOf(request);
  options.separate_cuda = request.options.target == TargetKind::kCuda &&
                          !LanguageOf(request.output);
  if (request.emit == "library") {
    return Invalid(
        request.model,
        ": a C file compiles to C: use --emit source, or polyloom cc");
  }
  if (request.emit == "source") {
    ASSIGN_OR_RETURN(const RewrittenSource source,
                     RewriteCSource(request.model, options));
    if (options.separate_cuda) return WriteCudaAndC(request, source);
    return WriteFiles({{request.output, {source.text}}});
  }
  ASSIGN_OR_RETURN(std::vector<Sdfg> graphs,
                   ImportCSource(request.model, options));
  if (request.emit == "sdfg" && graphs.size() != 1) {
    return Invalid(request.model, ": --emit sdfg needs one region, not ",
                   graphs.size());
  }
  std::vector<std::string> texts;
  for (Sdfg& graph : graphs) {
    ASSIGN_OR_RETURN(texts.emplace_back(),
                     Show(std::move(graph), request, request.options));
  }
  return WriteFiles({{request.output, {absl::StrJoin(texts, "\n")}}});
}

absl::StatusOr<Program> LoadProgram(const Request& request) {
  if (request.IsLibrary()) {
    ASSIGN_OR_RETURN(Program program, Program::Open(request.model));
    const TargetKind target =
        program.on_gpu() ? TargetKind::kCuda : TargetKind::kOpenmp;
    if (request.has_target && request.options.target != target) {
      return Invalid(request.model, ": was compiled for --target ",
                     Name(target));
    }
    const int threads = request.options.threads;
    if (threads > 0) RETURN_IF_ERROR(program.SetThreads(threads));
    return program;
  }
  Progress progress;
  const CompileOptions options = Reporting(request, progress);
  ASSIGN_OR_RETURN(Sdfg sdfg, Import(request.model, request.import));
  // Better to hear this before the compilation than after it.
  if (options.target == TargetKind::kCuda) {
    RETURN_IF_ERROR(At(request.model, DeviceArchitecture().status()));
  }
  ASSIGN_OR_RETURN(const LibraryFiles library,
                   At(request.model, CompileCached(std::move(sdfg), options)));
  return At(request.model, library.Load());
}

// The arguments of a call that has been made.
struct Call {
  std::vector<Array> given;  // The inputs before the call.
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

// An input without a file has its initial value, or if `may_draw` a random one.
absl::StatusOr<Call> CallOnce(const Request& request, const Program& program,
                              bool may_draw) {
  std::vector<std::string> names;
  for (const polyloom_argument& input : program.inputs()) {
    names.emplace_back(input.name);
  }
  ASSIGN_OR_RETURN(const InputFiles files,
                   InputFiles::Assign(request.inputs, std::move(names)));
  std::vector<std::optional<Array>> defaults(program.inputs().size());
  std::vector<Array> drawn;
  if (may_draw) drawn = program.RandomInputs(request.seed);
  std::vector<size_t> random;
  for (size_t i = 0; i < defaults.size(); ++i) {
    if (files.Has(i)) continue;
    if (program.inputs()[i].is_state) {
      ASSIGN_OR_RETURN(defaults[i], program.InitialState(i));
    } else if (may_draw) {
      defaults[i] = std::move(drawn[i]);
      random.push_back(i);
    }
  }
  Call call;
  ASSIGN_OR_RETURN(call.given, files.Read(std::move(defaults)));
  MakeUsable(program, absl::MakeSpan(call.given), random);
  call.inputs = call.given;
  auto outputs = program.Run(absl::MakeSpan(call.inputs));
  if (!absl::IsInvalidArgument(outputs.status())) {
    RETURN_IF_ERROR(At(request.model, outputs.status()));
  }
  RETURN_IF_ERROR(files.Blame(outputs.status()));
  call.outputs = *std::move(outputs);
  return call;
}

// As in "float32[1, 1000] = {0.25, -1.5, ...}".
std::string Summary(const Array& array) {
  constexpr int64_t kShown = 6;
  std::vector<std::string> elements;
  for (int64_t i = 0; i < std::min(array.size(), kShown); ++i) {
    elements.push_back(array.At(i).ToString());
  }
  if (array.size() > kShown) elements.emplace_back("...");
  return absl::StrCat(array.TypeString(), " = {", absl::StrJoin(elements, ", "),
                      "}");
}

std::string Summary(const Comparison& comparison, DType dtype) {
  if (comparison.mismatches > 0) {
    return absl::StrCat(comparison.mismatches, " elements differ",
                        IsFloat(dtype) ? " in NaN or infinity" : "");
  }
  if (!IsFloat(dtype)) return "equal";
  return absl::StrFormat("error %.2g (unoptimized %.2g, allowed %.2g)",
                         comparison.error, comparison.unoptimized_error,
                         comparison.allowed_error);
}

void PrintCost(const Sdfg& sdfg, const NarrowingCost& cost) {
  constexpr size_t kListedLayers = 5;
  const auto [weights, compute] = cost.narrowing;
  const bool is_of_weights = weights != Precision::kAsGiven;
  absl::PrintF("\n--%s %s narrows %d layers. Against the model as it is:\n",
               is_of_weights ? "weights" : "compute",
               Name(is_of_weights ? weights : compute), cost.layers.size());
  for (size_t i = 0; const ContainerId id : ResultsOf(sdfg)) {
    absl::PrintF("  error %.1e in %s\n", cost.errors[i++], sdfg[id].name);
  }
  if (!cost.layers.empty()) absl::PrintF("The layers that lose most:\n");
  for (const auto& [location, error] :
       absl::MakeSpan(cost.layers).subspan(0, kListedLayers)) {
    absl::PrintF("  error %.1e in %s\n", error, location.ToString());
  }
}

}  // namespace

bool Request::IsLibrary() const {
  return absl::EndsWithIgnoreCase(model, ".so");
}

bool Request::IsCompilationDatabase() const {
  return fs::path(model).filename() == "compile_commands.json";
}

bool Request::IsC() const { return LanguageOf(model).has_value(); }

// NAME.C is how some systems spell NAME.c.
Language Request::language() const {
  return absl::EndsWithIgnoreCase(model, ".c") ? Language::kC : Language::kCpp;
}

absl::Status CheckIsNoInput(const Request& request, const std::string& output) {
  std::vector<std::string> inputs = {request.model,
                                     RecipesPath(request.recipes)};
  for (const std::string& input : request.inputs) {  // [NAME=]FILE
    inputs.insert(inputs.end(), {input, input.substr(input.find('=') + 1)});
  }
  for (const std::string& input : inputs) {
    if (std::error_code ignored; fs::equivalent(input, output, ignored)) {
      return Invalid(output, ": the output would replace the input");
    }
  }
  return absl::OkStatus();
}

void PrintRemark(const Remark& remark) {
  absl::FPrintF(stderr, "%s\n", remark.ToString());
}

CompileOptions Reporting(const Request& request, Progress& progress) {
  progress.Start("reading " + request.model);
  CompileOptions options = request.options;
  options.progress = [&](std::string_view stage) { progress.Start(stage); };
  options.remark = PrintRemark;
  return options;
}

absl::StatusOr<std::vector<Array>> CallInputs(const Request& request,
                                              const Program& program) {
  ASSIGN_OR_RETURN(Call call, CallOnce(request, program, /*may_draw=*/true));
  return std::move(call.given);
}

absl::Status CompileCommand(const Request& request) {
  RETURN_IF_ERROR(CheckIsNoInput(request, request.output));
  // Such a name is a slip, and the C file may include it.
  if (request.output.ends_with(".h")) {
    RETURN_IF_ERROR(CheckReplaceable(request.output, library::kSourceMark));
  }
  if (request.IsC()) return CompileC(request);
  if (request.emit == "library" || request.emit == "source") {
    RETURN_IF_ERROR(LibraryFiles::CheckPlace(request.output));
  }
  Progress progress;
  CompileOptions options = Reporting(request, progress);
  options.name = fs::path(request.output).stem();
  ASSIGN_OR_RETURN(Sdfg sdfg, Import(request.model, request.import));

  if (request.emit == "library") {
    ASSIGN_OR_RETURN(
        const LibraryFiles library,
        At(request.model, CompileCached(std::move(sdfg), options)));
    return library.Save(request.output);
  }
  if (request.emit == "source") {
    ASSIGN_OR_RETURN(
        const library::Source source,
        At(request.model, CompileToSource(std::move(sdfg), options)));
    ASSIGN_OR_RETURN(const LibraryFiles library,
                     LibraryFiles::Of({source, /*binary=*/source.source}));
    return library.Save(request.output);
  }
  ASSIGN_OR_RETURN(const std::string text,
                   Show(std::move(sdfg), request, options));
  return WriteFiles({{request.output, {text}}});
}

absl::Status RunCommand(const Request& request) {
  if (request.IsC()) return RunCCommand(request);
  RETURN_IF_ERROR(CheckIsNoInput(request, request.output));
  ASSIGN_OR_RETURN(const Program program, LoadProgram(request));
  ASSIGN_OR_RETURN(const Call call,
                   CallOnce(request, program, /*may_draw=*/false));
  std::vector<NamedArray> results;
  results.reserve(call.outputs.size());
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    results.emplace_back(program.outputs()[i].name, call.outputs[i]);
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const polyloom_argument& input = program.inputs()[i];
    if (input.written) results.emplace_back(input.name, call.inputs[i]);
  }
  if (request.output.empty()) {
    for (const auto& [name, array] : results) {
      absl::PrintF("%s: %s\n", name, Summary(array));
    }
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string npz, At(request.output, ToNpz(results)));
  return WriteFiles({{request.output, {npz}}});
}

absl::Status CheckCommand(const Request& request) {
  if (request.IsC()) return CheckCCommand(request);
  Progress progress;
  const CompileOptions options = Reporting(request, progress);
  ASSIGN_OR_RETURN(const Sdfg sdfg, Import(request.model, request.import));
  return CheckGraph(request, sdfg, options);
}

absl::Status CheckGraph(const Request& request, const Sdfg& sdfg,
                        const CompileOptions& options,
                        std::string_view prefix) {
  std::vector<std::string> names;
  for (const ContainerId id : sdfg.Inputs()) names.push_back(sdfg[id].name);
  ASSIGN_OR_RETURN(const InputFiles files,
                   InputFiles::Assign(request.inputs, std::move(names)));
  const std::vector<Array> drawn = RandomInputs(sdfg, request.seed);
  std::vector<std::optional<Array>> defaults(drawn.begin(), drawn.end());
  std::vector<size_t> random;
  for (size_t i = 0; const ContainerId id : sdfg.Inputs()) {
    if (sdfg[id].constant) {
      defaults[i] = sdfg.ArrayOf(id);
    } else if (!files.Has(i)) {
      random.push_back(i);
    }
    ++i;
  }
  ASSIGN_OR_RETURN(const std::vector<Array> inputs,
                   files.Read(std::move(defaults)));
  const auto verdict = Check(sdfg, inputs, options, random);
  RETURN_IF_ERROR(At(request.model, files.Blame(verdict.status())));

  for (size_t i = 0; const ContainerId id : ResultsOf(sdfg)) {
    const Comparison& comparison = verdict->comparisons[i++];
    absl::PrintF("%-6s %s%s: %s\n", comparison.passed() ? "ok" : "FAILED",
                 prefix, sdfg[id].name, Summary(comparison, sdfg[id].dtype));
  }
  for (const NarrowingCost& cost : verdict->costs) PrintCost(sdfg, cost);
  if (verdict->cause.empty()) return absl::OkStatus();
  return Invalid(request.model,
                 ": optimization changes the results, first in the stage of ",
                 verdict->cause);
}

absl::Status BenchCommand(const Request& request) {
  if (request.profile) return ProfileCommand(request);
  if (request.IsC()) return BenchCCommand(request);
  ASSIGN_OR_RETURN(const Program program, LoadProgram(request));
  ASSIGN_OR_RETURN(const auto times, TimeProgram(request, program));
  PrintTimes(request, request.model, times);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> TimeProgram(const Request& request,
                                                const Program& program) {
  ASSIGN_OR_RETURN(Call call, CallOnce(request, program, /*may_draw=*/true));
  ASSIGN_OR_RETURN(call.outputs,
                   program.AllocateOutputs(absl::MakeSpan(call.inputs)));
  using Clock = std::chrono::steady_clock;
  constexpr size_t kFewestRuns = 3;
  constexpr size_t kMostRuns = 1'000'000;
  std::vector<double> times;
  double total = 0;
  while (times.size() < kFewestRuns ||
         (total < 1000 * request.seconds && times.size() < kMostRuns)) {
    // Or a position in a cache would soon be out of range, and floats infinite.
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (!program.inputs()[i].written) continue;
      std::ranges::copy(call.given[i].bytes(), call.inputs[i].mutable_bytes());
    }
    const Clock::time_point start = Clock::now();
    RETURN_IF_ERROR(
        program.Run(absl::MakeSpan(call.inputs), absl::MakeSpan(call.outputs)));
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    total += times.emplace_back(time.count());
  }
  std::ranges::sort(times);
  return times;
}

void PrintTimes(const Request& request, std::string_view name,
                const std::vector<double>& times,
                const std::vector<double>& plain) {
  const double median = times[times.size() / 2];
  std::string line =
      absl::StrFormat("%s: median %.4g ms (from %.4g to %.4g ms in %d runs)",
                      name, median, times.front(), times.back(), times.size());
  nlohmann::json report = {{"model", name},
                           {"runs", times.size()},
                           {"median_ms", median},
                           {"min_ms", times.front()},
                           {"max_ms", times.back()}};
  if (!plain.empty()) {
    const double plain_median = plain[plain.size() / 2];
    absl::StrAppendFormat(&line, "; plain %.4g ms, speed-up %.2f", plain_median,
                          plain_median / median);
    report["plain_median_ms"] = plain_median;
  }
  if (request.json) {  // A path need not be UTF-8.
    line =
        report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  absl::PrintF("%s\n", line);
}

}  // namespace polyloom
