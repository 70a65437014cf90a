// The `polyloom` command. docs/command-line.md is its manual.

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "compiler/cli/commands.h"
#include "compiler/native/host_cpu.h"

namespace polyloom {
namespace {

constexpr int kRefused = 1;
constexpr int kWrongUsage = 2;

std::string CheckCpu(const std::string& name) {
  return std::string(CpuFeatures(name).status().message());
}

// Adds a subcommand with the model and the flags that all of them take.
CLI::App* AddCommand(CLI::App& app, const std::string& name,
                     const std::string& description, const std::string& model,
                     Request& request) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_option("INPUT", request.model, model)->required()->type_name("");
  CompileOptions& options = request.options;
  const std::string group = "COMPILER OPTIONS";
  command->add_option("--target", "What to generate code for")
      ->type_name("TARGET")
      ->check(CLI::IsMember({"openmp"}))
      ->group(group);
  command
      ->add_option_function<int>(
          "-O", [&](int level) { options.optimize = level > 0; },
          "-O0 turns optimization off; other levels are all the default")
      ->type_name("LEVEL")
      ->check(CLI::Range(0, 3).description(""))
      ->group(group);
  command
      ->add_option("--cpu", options.cpu,
                   "The CPU to compile for, such as x86-64-v3 or znver4 "
                   "(default: this machine's)")
      ->type_name("NAME")
      ->check(CheckCpu)
      ->group(group);
  command
      ->add_option("--threads", options.threads,
                   "The number of threads (default: OpenMP's)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""))
      ->group(group);
  command
      ->add_option_function<std::string>(
          "--fp",
          [&](const std::string& mode) {
            options.float_mode =
                mode == "strict" ? FloatMode::kStrict : FloatMode::kRelaxed;
          },
          "strict keeps the source's order and rounding of floating-point "
          "operations (default: relaxed)")
      ->type_name("MODE")
      ->check(CLI::IsMember({"relaxed", "strict"}))
      ->group(group);
  return command;
}

void AddInputs(CLI::App* command, Request& request, bool has_seed) {
  command
      ->add_option("--input", request.inputs,
                   "One of the model's inputs, by name or else in order")
      ->type_name("[NAME=]FILE.npy")
      ->allow_extra_args(false);
  if (!has_seed) return;
  command
      ->add_option("--seed", request.seed,
                   "For the random values of inputs that are not given")
      ->type_name("N")
      ->capture_default_str();
}

int Main(int argc, char** argv) {
  CLI::App app("Polyloom compiles models to native code.", "polyloom");
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 done, 1 input refused or check failed, 2 wrong usage.");
  Request request;
  const std::string graph = "A .pt2 or .sdfg.json file";
  const std::string runnable = graph + ", or a compiled library (.so)";

  CLI::App* compile = AddCommand(
      app, "compile", "Write a native library, its source or its graph", graph,
      request);
  compile
      ->add_option("-o,--output", request.output,
                   "Beside a library or source NAME.* go NAME.h and "
                   "NAME.weights.safetensors")
      ->type_name("FILE")
      ->required();
  compile
      ->add_option("--emit", request.emit,
                   "What to write (default: library). sdfg, text and dot show "
                   "the optimized graph, or with -O0 the imported one")
      ->type_name("KIND")
      ->check(CLI::IsMember({"library", "source", "sdfg", "text", "dot"}));

  CLI::App* run = AddCommand(app, "run", "Run a model once", runnable, request);
  AddInputs(run, request, /*has_seed=*/false);
  run->add_option("-o,--output", request.output,
                  "For the outputs, then the inputs that the model changes "
                  "(default: print a summary)")
      ->type_name("FILE.npz");

  CLI::App* check =
      AddCommand(app, "check", "Compare optimized with unoptimized results",
                 graph, request);
  AddInputs(check, request, /*has_seed=*/true);

  CLI::App* bench = AddCommand(app, "bench", "Time a model", runnable, request);
  AddInputs(bench, request, /*has_seed=*/true);
  bench->add_option("--seconds", request.seconds, "How long to measure")
      ->type_name("S")
      ->check(CLI::Range(0.0, 86400.0).description(""))
      ->capture_default_str();
  bench->add_flag("--json", request.json, "Print the result as JSON");

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      absl::FPrintF(stderr, "%s", app.help());
      return kWrongUsage;
    }
    for (const char* flag : {"-O", "--cpu", "--fp"}) {
      if (request.IsLibrary() && run->count(flag) + bench->count(flag) > 0) {
        throw CLI::ValidationError(flag,
                                   request.model + " is compiled already");
      }
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }

  // `bazel run` starts a program in its runfiles.
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  const absl::Status status = folder != nullptr && chdir(folder) != 0
                                  ? absl::ErrnoToStatus(errno, folder)
                              : *compile ? CompileCommand(request)
                              : *run     ? RunCommand(request)
                              : *check   ? CheckCommand(request)
                                         : BenchCommand(request);
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "polyloom: %s\n", status.message());
  return kRefused;
}

}  // namespace
}  // namespace polyloom

int main(int argc, char** argv) {
  try {
    return polyloom::Main(argc, argv);
  } catch (const std::exception& error) {  // Such as a lack of memory.
    absl::FPrintF(stderr, "polyloom: %s\n", error.what());
    return polyloom::kRefused;
  }
}
