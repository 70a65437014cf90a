// The `polyloom` command. docs/command-line.md is its manual.

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "compiler/cc/driver.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/version.h"
#include "compiler/cuda/gpu.h"
#include "compiler/interruption.h"
#include "compiler/native/host_cpu.h"
#include "compiler/tune/use_recipes.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr int kRefused = 1;
constexpr int kWrongUsage = 2;

std::string CheckCpu(const std::string& name) {
  return std::string(CpuFeatures(name).status().message());
}

std::string CheckGpu(const std::string& name) {
  return std::string(ArchitectureOf(name).status().message());
}

// From NAME=SIZE or NAME=MIN:MAX. The name may hold any character.
void AddDimension(const std::string& text, ImportOptions& options) {
  const size_t equals = text.rfind('=');
  const std::vector<std::string> ends =
      absl::StrSplit(text.substr(equals + 1), ':');
  Interval range;
  if (equals == std::string::npos || ends.size() > 2 ||
      !absl::SimpleAtoi(ends.front(), &range.min) ||
      !absl::SimpleAtoi(ends.back(), &range.max) || range.min < 0 ||
      range.empty()) {
    throw CLI::ValidationError(
        "--dim",
        text + " is neither NAME=SIZE nor NAME=MIN:MAX, with MIN <= MAX");
  }
  if (!options.dimensions.emplace(text.substr(0, equals), range).second) {
    throw CLI::ValidationError("--dim",
                               text.substr(0, equals) + " is given twice");
  }
}

// Adds a subcommand with the model and the flags that all of them take.
CLI::App* AddCommand(CLI::App& app, const std::string& name,
                     const std::string& description, const std::string& model,
                     Request& request) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_option("INPUT", request.model, model)->required()->type_name("");
  CompileOptions& options = request.options;
  const std::string group = "COMPILER OPTIONS";
  command
      ->add_option_function<std::string>(
          "--target",
          [&](const std::string& target) {
            options.target = TargetNamed(target).value_or(options.target);
          },
          "What to generate code for (default: openmp)")
      ->type_name("TARGET")
      ->check(CLI::IsMember({"openmp", "cuda"}))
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
                   "The CPU to compile for, such as x86-64-v3, znver4 or "
                   "neoverse-n1 (default: this machine's)")
      ->type_name("NAME")
      ->check(CheckCpu)
      ->group(group);
  command
      ->add_option("--gpu", options.gpu,
                   "The GPU to compile for, such as sm_90 (default: this "
                   "machine's, or else sm_80)")
      ->type_name("sm_NN")
      ->check(CheckGpu)
      ->group(group);
  command
      ->add_option_function<std::string>(
          "--vendor-libraries",
          [&](const std::string& use) {
            options.vendor_libraries = VendorLibrariesNamed(use).value();
          },
          "Whether large products go to cuBLASLt and cuDNN (default: auto, "
          "where they are installed)")
      ->type_name("USE")
      ->check(CLI::IsMember({"auto", "on", "off"}))
      ->group(group);
  command
      ->add_flag_callback(
          "--tf32",
          [&] { options.tf32_products = options.tf32_convolutions = true; },
          "Lets those libraries round float32 operands to TF32")
      ->group(group);
  command
      ->add_flag("--vendor-relu", options.vendor_relu,
                 "Lets those libraries apply a ReLU, which may turn NaN into 0")
      ->group(group);
  const auto add_precision = [&](const char* flag, Precision& precision,
                                 const char* help,
                                 const std::vector<std::string>& types) {
    command
        ->add_option_function<std::string>(
            flag,
            [&precision](const std::string& name) {
              precision = PrecisionNamed(name).value();
            },
            help)
        ->type_name("TYPE")
        ->check(CLI::IsMember(types))
        ->group(group);
  };
  add_precision("--weights", options.narrowing.weights,
                "Rounds a model's weights to a narrower type",
                {"bfloat16", "int8", "int4"});
  add_precision("--compute", options.narrowing.compute,
                "Rounds both operands of a model's products",
                {"bfloat16", "int8"});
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
          "operations (default: strict for a C file, and else relaxed)")
      ->type_name("MODE")
      ->check(CLI::IsMember({"relaxed", "strict"}))
      ->group(group);
  command
      ->add_option("--recipes", request.recipes,
                   "The file of what `tune` finds, or none (default: "
                   "$POLYLOOM_RECIPES, or else this user's)")
      ->type_name("FILE")
      ->group(group);
  command
      ->add_option_function<std::string>(
          "--dim",
          [&](const std::string& text) { AddDimension(text, request.import); },
          "Fixes or bounds a dynamic dimension of an ONNX model")
      ->type_name("NAME=MIN[:MAX]")
      ->trigger_on_parse()
      ->group(group);
  const auto add_c_flag = [&](const std::string& flag, const char* type,
                              const char* help) {
    command
        ->add_option_function<std::string>(
            flag,
            [&request, flag](const std::string& value) {
              request.c_flags.push_back(flag + value);
            },
            help)
        ->type_name(type)
        ->trigger_on_parse()
        ->group(group);
  };
  add_c_flag("-I", "FOLDER", "Where a C file's headers are");
  add_c_flag("-D", "NAME[=VALUE]", "Defines a macro for a C file");
  command
      ->add_option_function<std::string>(
          "--std",
          [&request](const std::string& name) {
            request.c_flags.push_back("-std=" + name);
          },
          "The standard of a C or C++ file, such as c++20")
      ->type_name("NAME")
      ->group(group);
  command
      ->add_flag("--all-loops", request.takes_all_loops,
                 "Takes a C file's loops even where no gain is expected")
      ->group(group);
  return command;
}

void AddInputs(CLI::App* command, Request& request, bool has_seed) {
  command
      ->add_option("--input", request.inputs,
                   "One of the model's inputs, by name or else in order")
      ->type_name("[NAME=]FILE.npy")
      ->allow_extra_args(false);
  command
      ->add_option("--with", request.companions,
                   "A source, object or library that a C program needs")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command
      ->add_option("ARGS", request.program_arguments,
                   "For a C program's main, after --")
      ->type_name("");
  if (!has_seed) return;
  command
      ->add_option("--seed", request.seed,
                   "For the random values of inputs that are not given")
      ->type_name("N")
      ->capture_default_str();
}

void AddProfile(CLI::App* bench, Request& request) {
  CLI::Option* profile =
      bench->add_flag("--profile", request.profile,
                      "Time each kernel, against the limits of this machine");
  bench
      ->add_option("--trace", request.trace,
                   "For what each thread does in one call, as a Chrome trace")
      ->type_name("FILE.json")
      ->needs(profile);
  CLI::Option* cut =
      bench
          ->add_option("--cut", request.cut,
                       "Write this kernel as a graph, with its inputs")
          ->type_name("KERNEL")
          ->check(CLI::Range(0, 1000000000).description(""))
          ->needs(profile);
  bench
      ->add_option("--cut-to", request.cut_folder,
                   "Where to write it (default: kernel_KERNEL)")
      ->type_name("FOLDER")
      ->needs(cut);
}

CLI::App* AddTune(CLI::App& app, const std::string& graph, Request& request) {
  CLI::App* tune = AddCommand(
      app, "tune", "Find faster schedules by measuring, and store them", graph,
      request);
  AddInputs(tune, request, /*has_seed=*/true);
  for (const char* option : {"-O", "--with", "ARGS"}) {
    tune->remove_option(tune->get_option(option));
  }
  tune->add_option("--seconds", request.tuning_seconds, "How long to search")
      ->type_name("N")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->capture_default_str();
  tune->callback([&request] {
    if (request.IsLibrary()) {
      throw CLI::ValidationError(request.model + " is compiled already");
    }
    if (RecipesPath(request.recipes).empty()) {
      throw CLI::ValidationError("--recipes", "tune needs a file to write");
    }
  });
  return tune;
}

CLI::App* AddExplain(CLI::App& app, const std::string& graph,
                     Request& request) {
  CLI::App* explain = AddCommand(
      app, "explain", "Say what became of each line, and why", graph, request);
  CLI::Option* html =
      explain
          ->add_option("--html", request.output,
                       "Write a page with the graphs, the code and a profile")
          ->type_name("FILE.html");
  explain
      ->add_option("--input", request.inputs,
                   "One of the model's inputs, for the profile")
      ->type_name("[NAME=]FILE.npy")
      ->allow_extra_args(false)
      ->needs(html);
  explain
      ->add_option("--seconds", request.seconds,
                   "How long to profile; with 0, nothing runs")
      ->type_name("S")
      ->check(CLI::Range(0.0, 86400.0).description(""))
      ->capture_default_str()
      ->needs(html);
  explain->add_option("FLAGS", request.cc_flags,
                      "For a C file, those that `cc` would get, after --");
  return explain;
}

// Refuses the flags that mean nothing for this kind of input.
void CheckFlagsSuit(const Request& request, const CLI::App& command) {
  const auto refuse = [&](bool applies, const Words& flags,
                          const char* reason) {
    for (const std::string& flag : flags) {
      const CLI::Option* option = command.get_option_no_throw(flag);
      if (applies && option != nullptr && !option->empty()) {
        throw CLI::ValidationError(flag, request.model + reason);
      }
    }
  };
  const bool compiles = command.get_name() == "compile";
  refuse(request.IsLibrary() && !compiles,
         {"-O", "--cpu", "--gpu", "--fp", "--vendor-libraries", "--tf32",
          "--vendor-relu", "--weights", "--compute", "--profile", "--recipes"},
         " is compiled already");
  refuse(request.options.target != TargetKind::kOpenmp, {"--profile"},
         " is not compiled for the CPU");
  refuse(request.profile, {"--with", "ARGS"},
         " is profiled one region at a time, without its main");
  refuse(request.options.target != TargetKind::kCuda,
         {"--gpu", "--vendor-libraries", "--tf32", "--vendor-relu"},
         " is not compiled with --target cuda");
  refuse(!request.IsC(),
         {"-I", "-D", "--std", "--all-loops", "FLAGS", "--with", "--tolerance",
          "ARGS"},
         " is not a C file");
  refuse(!absl::EndsWithIgnoreCase(request.model, ".onnx"), {"--dim"},
         " is not an ONNX file");
  refuse(request.IsC() && !compiles, {"--input", "--output"}, " is a C file");
  refuse(request.IsCompilationDatabase(), {"--html"}, " names several files");
  refuse(request.IsC(), {"--weights", "--compute"}, " is a C file");
  if (const std::string conflict(request.options.narrowing.Conflict());
      !conflict.empty()) {
    throw CLI::ValidationError("--compute", conflict);
  }
}

void Warn(std::string_view message) {
  absl::FPrintF(stderr, "polyloom: %s\n", message);
}

// For a CPU of another kind, Polyloom only builds libraries. A C file is read
// with the headers, the macros and the `char` of this machine.
absl::Status CheckCpuSuits(const Request& request, const std::string& command) {
  const auto require = [&](std::string_view purpose) {
    return RequireHostInstructionSet(request.options.cpu, purpose);
  };
  if (command != "compile" && command != "explain") {
    return require("running on this machine");
  }
  if (request.options.target == TargetKind::kCuda) {
    return require("--target cuda");
  }
  return request.IsC() && request.emit == "source"
             ? require("rewriting a C file")
             : absl::OkStatus();
}

int Report(absl::Status status) {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    status.Update(absl::DataLossError("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  Warn(status.message());
  return kRefused;
}

int Main(int argc, char** argv) {
  HandleInterruptions();
  // `bazel run` starts a program in its runfiles.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
      folder != nullptr && chdir(folder) != 0) {
    return Report(absl::ErrnoToStatus(errno, folder));
  }
  // A C compiler's arguments follow other rules than ours.
  if (const std::string_view name = argc > 1 ? argv[1] : "";
      name == "cc" || name == "c++") {
    const absl::StatusOr<int> status = RunCc(
        {argv + 2, argv + argc}, name == "cc" ? Language::kC : Language::kCpp);
    return status.ok() ? *status : Report(status.status());
  }

  CLI::App app("Polyloom compiles models and C loop nests to native code.",
               "polyloom");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "polyloom " + std::string(kVersion));
  app.footer(
      "Exit status: 0 done, 1 input refused or check failed, 2 wrong usage.");
  Request request;
  const std::string graph = "A .pt2, .onnx, .sdfg.json, C or C++ file";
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
  check
      ->add_option("--tolerance", request.tolerance,
                   "The relative error allowed in what a C program prints")
      ->type_name("E")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->capture_default_str();

  CLI::App* bench = AddCommand(app, "bench", "Time a model", runnable, request);
  AddInputs(bench, request, /*has_seed=*/true);
  bench->add_option("--seconds", request.seconds, "How long to measure")
      ->type_name("S")
      ->check(CLI::Range(0.0, 86400.0).description(""))
      ->capture_default_str();
  bench->add_flag("--json", request.json, "Print the result as JSON");
  AddProfile(bench, request);

  const CLI::App* tune = AddTune(app, graph, request);
  CLI::App* explain =
      AddExplain(app, graph + ", or a compile_commands.json", request);

  app.add_subcommand("cc",
                     "Stand in for the C compiler: make CC=\"polyloom cc\"");
  app.add_subcommand("c++", "The same for C++: make CXX=\"polyloom c++\"");

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      absl::FPrintF(stderr, "%s", app.help());
      return kWrongUsage;
    }
    const CLI::App& command = *app.get_subcommands().front();
    CheckFlagsSuit(request, command);
    const absl::Status cpu = CheckCpuSuits(request, command.get_name());
    if (!cpu.ok()) return Report(cpu);
    if (request.IsC() && command.count("--fp") == 0) {
      request.options.float_mode = FloatMode::kStrict;
    }
    request.has_target = !*tune && command.count("--target") > 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }

  request.options.warn = Warn;
  const auto carry_out = [&]() -> absl::Status {
    if (*tune) return TuneCommand(request);
    if (!request.IsLibrary()) {
      const bool builds =
          !*explain && !request.IsC() && request.emit == "library";
      RETURN_IF_ERROR(
          UseRecipes(request.recipes, request.options, Warn,
                     builds ? Measuring::kOnGpu : Measuring::kNever));
    }
    if (*explain) return ExplainCommand(request);
    return *compile ? CompileCommand(request)
           : *run   ? RunCommand(request)
           : *check ? CheckCommand(request)
                    : BenchCommand(request);
  };
  try {
    return Report(carry_out());
  } catch (const absl::BadStatusOrAccess& error) {  // An Array's constructor.
    return Report(At(request.model, error.status()));
  } catch (const std::bad_alloc&) {
    return Report(At(request.model, absl::ResourceExhaustedError("no memory")));
  }
}

}  // namespace
}  // namespace polyloom

int main(int argc, char** argv) {
  try {
    return polyloom::Main(argc, argv);
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "polyloom: %s\n", error.what());
    return polyloom::kRefused;
  }
}
