// `polyloom bench --profile`.

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/npy.h"
#include "compiler/cli/progress.h"
#include "compiler/cli/workloads.h"
#include "compiler/files.h"
#include "compiler/profile/cut_out.h"
#include "compiler/profile/machine.h"
#include "compiler/profile/profile.h"
#include "compiler/profile/report.h"
#include "sdfg/io/json.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

std::string ShellWord(const std::string& text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("/._-", c);
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

// Writes STEM.sdfg.json and STEM.N.npy, and says how `command` takes them.
absl::Status Write(const Request& request, const Cutout& cutout,
                   const std::string& stem, std::string_view command) {
  std::vector<std::pair<std::string, std::string>> contents = {
      {stem + ".sdfg.json", ToJson(cutout.sdfg)}};
  std::string usage = absl::StrCat(command, " ", ShellWord(contents[0].first));
  for (size_t i = 0; i < cutout.inputs.size(); ++i) {
    const std::string path = absl::StrCat(stem, ".", i, ".npy");
    contents.emplace_back(path, ToNpy(cutout.inputs[i]));
    absl::StrAppend(&usage, " --input ", ShellWord(path));
  }
  std::vector<OutputFile> files;
  files.reserve(contents.size());
  for (const auto& [path, bytes] : contents) {
    RETURN_IF_ERROR(CheckIsNoInput(request, path));
    files.push_back({path, {bytes}});
  }
  RETURN_IF_ERROR(WriteFiles(files));
  absl::FPrintF(stderr, "Cut out: polyloom %s\n", usage);
  return absl::OkStatus();
}

// The kernel as it was scheduled, and the part of the source that it came from.
absl::Status Cut(const Request& request, const Sdfg& source,
                 const Sdfg& optimized, const KernelProfile& kernel,
                 const std::vector<Array>& inputs, CompileOptions options) {
  const fs::path folder = request.cut_folder.empty()
                              ? absl::StrCat("kernel_", kernel.number)
                              : request.cut_folder;
  // The model may be an earlier cut.
  for (const char* name : {"source.sdfg.json", "kernel.sdfg.json"}) {
    RETURN_IF_ERROR(CheckIsNoInput(request, folder / name));
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return Invalid(folder.native(), ": ", error.message());

  options.remark = [](const Remark&) {};  // They have been heard.
  if (const auto range = RangeOf(source, kernel.sources)) {
    ASSIGN_OR_RETURN(const Cutout cutout,
                     CutOut(source, *range, inputs, options));
    RETURN_IF_ERROR(Write(request, cutout, folder / "source", "tune"));
  }
  options.optimize = false;
  ASSIGN_OR_RETURN(const Cutout cutout,
                   CutOut(optimized, {kernel.position, kernel.position + 1},
                          inputs, options));
  return Write(request, cutout, folder / "kernel", "bench -O0");
}

}  // namespace

absl::Status ProfileCommand(const Request& request) {
  RETURN_IF_ERROR(CheckIsNoInput(request, request.trace));
  Progress progress;
  const CompileOptions options = Reporting(request, progress);
  ASSIGN_OR_RETURN(std::vector<Workload> workloads, WorkloadsOf(request));
  progress.Start("measuring the machine");
  ASSIGN_OR_RETURN(const Machine machine, MeasureMachine(options));

  std::vector<Profile> profiles;
  size_t kernels = 0;
  for (auto& [name, sdfg, inputs_for] : workloads) {
    const Sdfg source = request.cut ? sdfg : Sdfg();
    ASSIGN_OR_RETURN(const Sdfg optimized,
                     At(name, Optimize(std::move(sdfg), options)));
    ASSIGN_OR_RETURN(Profile profile,
                     ProfileGraph(optimized, options, machine, inputs_for,
                                  {name, request.seconds, kernels}));
    absl::PrintF("%s%s", request.json || profiles.empty() ? "" : "\n",
                 request.json ? ToJson(profile) : ToText(profile));
    for (const KernelProfile& kernel : profile.kernels) {
      if (kernel.number != request.cut) continue;
      RETURN_IF_ERROR(
          Cut(request, source, optimized, kernel, profile.inputs, options));
    }
    kernels += profile.kernels.size();
    profile.inputs.clear();
    profiles.push_back(std::move(profile));
  }
  if (!request.trace.empty()) {
    RETURN_IF_ERROR(WriteFiles({{request.trace, {ToTrace(profiles)}}}));
  }
  if (request.cut && *request.cut >= kernels) {
    return Invalid(request.model, ": has no kernel ", *request.cut, ", only ",
                   kernels, " that are numbered from 0");
  }
  return absl::OkStatus();
}

}  // namespace polyloom
