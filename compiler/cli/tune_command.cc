// `polyloom tune`.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/progress_bar.h"
#include "compiler/cli/workloads.h"
#include "compiler/cpu_target.h"
#include "compiler/cuda/gpu.h"
#include "compiler/device/referee.h"
#include "compiler/profile/clock.h"
#include "compiler/profile/report.h"
#include "compiler/tune/checked_variants.h"
#include "compiler/tune/recipes.h"
#include "compiler/tune/search.h"
#include "compiler/tune/use_recipes.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Describe(const Change& change) {
  const std::string place = Summarize(change.decision.kernel.locations);
  return absl::StrCat(place, place.empty() ? "" : ": ", change.decision.kind,
                      " ", change.to, " instead of ", change.from);
}

std::string Status(const Tally& tally) {
  return absl::StrCat(Counted(tally.tried, "candidate"), " tried, ",
                      Counted(tally.wins, "win"));
}

std::string Verdict(const Tally& tally) {
  if (tally.decisions == 0) return "has no decision to tune";
  std::string text =
      absl::StrCat(Counted(tally.decisions, "decision"), ", ", Status(tally));
  if (tally.speedup != 1) {
    absl::StrAppendFormat(&text, ", speed-up %.2f", tally.speedup);
  }
  if (tally.untried > 0) {
    absl::StrAppend(&text, "; ", tally.untried,
                    " left for another run or more --seconds");
  }
  return text;
}

absl::StatusOr<Tally> Tune(Workload workload, CompileOptions compile,
                           SearchOptions options, ProgressBar& bar) {
  bar.SetStatus("building the program to beat");
  options.progress = [&](const Tally& tally) { bar.SetStatus(Status(tally)); };
  options.won = [&](const Change& change, double speedup) {
    bar.Print(stdout,
              absl::StrFormat("%s, speed-up %.2f", Describe(change), speedup));
  };
  options.rejected = [&](const Change& change, const absl::Status& reason) {
    bar.Print(stderr, absl::StrCat(Describe(change),
                                   " is rejected: ", reason.message()));
  };
  if (compile.target == TargetKind::kCuda) {
    ASSIGN_OR_RETURN(const Device device, DeviceFor(compile.gpu));
    compile.warn = [&](std::string_view text) { bar.Print(stderr, text); };
    return TuneOnDevice(std::move(workload.sdfg), compile, device, options);
  }
  return Search(CheckedVariants(std::move(workload.sdfg), compile,
                                std::move(workload.inputs_for)),
                options);
}

}  // namespace

absl::Status TuneCommand(const Request& request) {
  const double deadline = SteadySeconds() + request.tuning_seconds;
  const std::string path = RecipesPath(request.recipes);
  // Better to hear now that the file cannot be read or written.
  RETURN_IF_ERROR(UpdateRecipes(path, [](Recipes&) {}));
  ASSIGN_OR_RETURN(std::vector<Workload> workloads, WorkloadsOf(request));
  ProgressBar bar(request.tuning_seconds);
  absl::Status status;
  for (size_t left = workloads.size(); Workload& workload : workloads) {
    const std::string name = workload.name;
    // Each gets an equal part of what the earlier ones have left.
    const double seconds =
        (deadline - SteadySeconds()) / static_cast<double>(left--);
    const absl::StatusOr<Tally> tally =
        At(name, Tune(std::move(workload), request.options,
                      {path, CpuName(request.options.cpu), seconds}, bar));
    if (tally.ok()) {
      bar.Print(stdout, absl::StrCat(name, ": ", Verdict(*tally)));
    } else if (status.ok()) {
      status = tally.status();
    } else {
      bar.Print(stderr, tally.status().message());
    }
  }
  if (status.ok()) bar.Print(stdout, "The recipes are in " + path);
  return status;
}

}  // namespace polyloom
