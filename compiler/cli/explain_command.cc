// `polyloom explain`.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "compiler/cc/compile_commands.h"
#include "compiler/cc/driver.h"
#include "compiler/cli/c_commands.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/progress.h"
#include "compiler/explain/explain.h"
#include "compiler/explain/html.h"
#include "compiler/explain/text.h"
#include "compiler/files.h"
#include "compiler/import.h"
#include "compiler/profile/machine.h"
#include "compiler/profile/profile.h"
#include "compiler/usable_inputs.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

using explain::Explanation;

absl::StatusOr<Explanation> Explain(const Request& request,
                                    const CompileOptions& options) {
  if (request.IsC()) {
    CSourceOptions of_c = {.compile = options,
                           .language = request.language(),
                           .flags = request.c_flags};
    if (!request.cc_flags.empty()) {
      ASSIGN_OR_RETURN(
          of_c, At(request.model,
                   OptionsOfCc(request.c_flags + request.cc_flags,
                               request.model, request.language(), options)));
    }
    of_c.takes_all_loops |= request.takes_all_loops;
    return explain::ExplainCSource(request.model, of_c);
  }
  ASSIGN_OR_RETURN(Sdfg sdfg, Import(request.model, request.import));
  return explain::ExplainModel(request.model, std::move(sdfg), options);
}

absl::StatusOr<Machine> MachineFor(const Request& request,
                                   const CompileOptions& options) {
  if (options.target != TargetKind::kOpenmp) {
    return Unsupported("only code for the CPU has a profile");
  }
  if (request.seconds == 0) return Unsupported("--seconds is 0");
  options.progress("measuring the machine");
  return MeasureMachine(options);
}

// Times the very graph that has been explained.
absl::StatusOr<Profile> Time(const Request& request,
                             const CompileOptions& options,
                             const Machine& machine,
                             const explain::Graph& explained, double seconds) {
  Sdfg graph = explained.optimized;
  if (request.IsC()) {
    if (IsTooLarge(explained.source)) {
      return Unsupported("the sizes guessed for it are too large");
    }
    AddSizeInputs(graph);
  }
  const auto inputs_for =
      [&](const Program& program) -> absl::StatusOr<std::vector<Array>> {
    ASSIGN_OR_RETURN(std::vector<Array> inputs, CallInputs(request, program));
    if (request.IsC()) std::ranges::for_each(inputs, MakeWellConditioned);
    return inputs;
  };
  return ProfileGraph(graph, options, machine, inputs_for,
                      {.name = graph.name, .seconds = seconds});
}

absl::Status WritePage(const Request& request, const CompileOptions& options,
                       const Explanation& explanation) {
  const absl::StatusOr<Machine> machine = MachineFor(request, options);
  const double seconds =
      request.seconds / static_cast<double>(explanation.graphs.size());
  std::vector<absl::StatusOr<Profile>> profiles;
  for (const explain::Graph& explained : explanation.graphs) {
    profiles.push_back(
        machine.ok() ? Time(request, options, *machine, explained, seconds)
                     : machine.status());
    // The page says why it has no times, unless the user has given inputs.
    if (!request.inputs.empty()) RETURN_IF_ERROR(profiles.back().status());
  }
  return WriteFiles(
      {{request.output, {explain::ToHtml(explanation, profiles)}}});
}

// A source that `cc` would compile as it is gets one line.
absl::Status ExplainDatabase(const Request& request) {
  ASSIGN_OR_RETURN(const std::vector<SourceCommand> commands,
                   ReadCompileCommands(request.model));
  if (commands.empty())
    return Invalid(request.model, ": compiles no C or C++ file");
  for (const auto& [folder, source, arguments] : commands) {
    if (chdir(folder.c_str()) != 0) {
      return At(request.model, absl::ErrnoToStatus(errno, folder.native()));
    }
    Request one = request;
    one.model = source;
    one.cc_flags = arguments;
    if (const absl::Status status = ExplainCommand(one); !status.ok()) {
      absl::PrintF("%s\n", status.message());
    }
    absl::PrintF("\n");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExplainCommand(const Request& request) {
  if (request.IsCompilationDatabase()) return ExplainDatabase(request);
  RETURN_IF_ERROR(CheckIsNoInput(request, request.output));
  std::string text;
  {
    Progress progress;
    const CompileOptions options = Reporting(request, progress);
    ASSIGN_OR_RETURN(const Explanation explanation, Explain(request, options));
    if (!request.output.empty()) {
      return WritePage(request, options, explanation);
    }
    text = explain::ToText(explanation);
  }
  absl::PrintF("%s", text);
  return absl::OkStatus();
}

}  // namespace polyloom
