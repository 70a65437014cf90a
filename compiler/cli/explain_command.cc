// `polyloom explain`.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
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
    return explain::ExplainCSource(
        request.model, {.compile = options, .flags = request.c_flags});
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

}  // namespace

absl::Status ExplainCommand(const Request& request) {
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
