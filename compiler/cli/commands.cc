#include "compiler/cli/commands.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/check.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/npy.h"
#include "compiler/cli/progress.h"
#include "compiler/files.h"
#include "compiler/import.h"
#include "compiler/program.h"
#include "nlohmann/json.hpp"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/io/dot.h"
#include "sdfg/io/json.h"
#include "sdfg/io/text.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

// The request's options, reporting to `progress`, which starts on the import.
CompileOptions Reporting(const Request& request, Progress& progress) {
  progress.Start("reading " + request.model);
  CompileOptions options = request.options;
  options.progress = [&](std::string_view stage) { progress.Start(stage); };
  return options;
}

absl::Status CheckOutputIsNotModel(const Request& request) {
  std::error_code ignored;
  if (!fs::equivalent(request.model, request.output, ignored)) {
    return absl::OkStatus();
  }
  return Invalid(request.output, ": the output would replace the input");
}

absl::Status WriteLibrary(const fs::path& path, std::string_view code,
                          const openmp::LibrarySource& library) {
  if (std::error_code ignored; fs::is_other(path, ignored)) {
    return Invalid(
        path.native(),
        ": not a regular file, so the header and weights have no place");
  }
  return WriteFiles(
      {{path, {code}},
       {fs::path(path).replace_extension(".h"), {library.header}},
       {path.parent_path() / library.weights_file, library.weights.Pieces()}});
}

absl::StatusOr<Program> LoadProgram(const Request& request) {
  if (request.IsLibrary()) {
    ASSIGN_OR_RETURN(Program program, Program::Open(request.model));
    const int threads = request.options.threads;
    if (threads > 0) RETURN_IF_ERROR(program.SetThreads(threads));
    return program;
  }
  Progress progress;
  const CompileOptions options = Reporting(request, progress);
  ASSIGN_OR_RETURN(Sdfg sdfg, Import(request.model));
  return At(request.model, Program::Compile(std::move(sdfg), options));
}

// The arguments of a call that has been made.
struct Call {
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

absl::StatusOr<Call> CallOnce(const Request& request, const Program& program,
                              std::vector<Array> defaults) {
  std::vector<std::string> names;
  for (const polyloom_argument& input : program.inputs()) {
    names.emplace_back(input.name);
  }
  ASSIGN_OR_RETURN(const InputFiles files,
                   InputFiles::Assign(request.inputs, std::move(names)));
  ASSIGN_OR_RETURN(std::vector<Array> inputs, files.Read(std::move(defaults)));
  auto outputs = program.Run(absl::MakeSpan(inputs));
  RETURN_IF_ERROR(files.Blame(outputs.status()));
  return Call{std::move(inputs), *std::move(outputs)};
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

// The milliseconds of each call during `seconds`, sorted.
absl::StatusOr<std::vector<double>> Time(const Program& program, Call& call,
                                         double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kFewestRuns = 3;
  constexpr size_t kMostRuns = 1'000'000;
  std::vector<double> times;
  double total = 0;
  while (times.size() < kFewestRuns ||
         (total < 1000 * seconds && times.size() < kMostRuns)) {
    const Clock::time_point start = Clock::now();
    RETURN_IF_ERROR(
        program.Run(absl::MakeSpan(call.inputs), absl::MakeSpan(call.outputs)));
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    total += times.emplace_back(time.count());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

bool Request::IsLibrary() const {
  return absl::EndsWithIgnoreCase(model, ".so");
}

absl::Status CompileCommand(const Request& request) {
  RETURN_IF_ERROR(CheckOutputIsNotModel(request));
  Progress progress;
  CompileOptions options = Reporting(request, progress);
  options.name = fs::path(request.output).stem();
  ASSIGN_OR_RETURN(Sdfg sdfg, Import(request.model));

  if (request.emit == "library") {
    ASSIGN_OR_RETURN(const CompiledLibrary library,
                     At(request.model, Compile(std::move(sdfg), options)));
    return WriteLibrary(request.output, library.binary, library.generated);
  }
  if (request.emit == "source") {
    ASSIGN_OR_RETURN(
        const openmp::LibrarySource library,
        At(request.model, CompileToSource(std::move(sdfg), options)));
    return WriteLibrary(request.output, library.source, library);
  }
  if (options.optimize) {
    ASSIGN_OR_RETURN(sdfg,
                     At(request.model, Optimize(std::move(sdfg), options)));
  }
  const std::string text = request.emit == "sdfg"  ? ToJson(sdfg)
                           : request.emit == "dot" ? ToDot(sdfg)
                                                   : ToText(sdfg);
  return WriteFiles({{request.output, {text}}});
}

absl::Status RunCommand(const Request& request) {
  RETURN_IF_ERROR(CheckOutputIsNotModel(request));
  ASSIGN_OR_RETURN(const Program program, LoadProgram(request));
  ASSIGN_OR_RETURN(const Call call, CallOnce(request, program, {}));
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
  Progress progress;
  const CompileOptions options = Reporting(request, progress);
  ASSIGN_OR_RETURN(const Sdfg sdfg, Import(request.model));
  std::vector<std::string> names;
  for (const ContainerId id : sdfg.Inputs()) names.push_back(sdfg[id].name);
  ASSIGN_OR_RETURN(const InputFiles files,
                   InputFiles::Assign(request.inputs, std::move(names)));
  ASSIGN_OR_RETURN(const std::vector<Array> inputs,
                   files.Read(RandomInputs(sdfg, request.seed)));
  const auto comparisons = Check(sdfg, inputs, options);
  RETURN_IF_ERROR(At(request.model, files.Blame(comparisons.status())));

  for (size_t i = 0; const ContainerId id : ResultsOf(sdfg)) {
    const Comparison& comparison = (*comparisons)[i++];
    absl::PrintF("%-6s %s: %s\n", comparison.passed() ? "ok" : "FAILED",
                 sdfg[id].name, Summary(comparison, sdfg[id].dtype));
  }
  if (std::ranges::all_of(*comparisons, &Comparison::passed)) {
    return absl::OkStatus();
  }
  return Invalid(request.model, ": optimization changes the results");
}

absl::Status BenchCommand(const Request& request) {
  ASSIGN_OR_RETURN(const Program program, LoadProgram(request));
  ASSIGN_OR_RETURN(Call call, CallOnce(request, program,
                                       program.RandomInputs(request.seed)));
  ASSIGN_OR_RETURN(const std::vector<double> times,
                   Time(program, call, request.seconds));
  const double median = times[times.size() / 2];
  if (!request.json) {
    absl::PrintF("%s: median %.4g ms (from %.4g to %.4g ms in %d runs)\n",
                 request.model, median, times.front(), times.back(),
                 times.size());
    return absl::OkStatus();
  }
  const nlohmann::json report = {{"model", request.model},
                                 {"runs", times.size()},
                                 {"median_ms", median},
                                 {"min_ms", times.front()},
                                 {"max_ms", times.back()}};
  // A path need not be UTF-8.
  absl::PrintF("%s\n", report.dump(-1, ' ', false,
                                   nlohmann::json::error_handler_t::replace));
  return absl::OkStatus();
}

}  // namespace polyloom
