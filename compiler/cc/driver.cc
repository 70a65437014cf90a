#include "compiler/cc/driver.h"

#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/c_source.h"
#include "compiler/cc/arguments.h"
#include "compiler/cc/real_compiler.h"
#include "compiler/cc/remarks.h"
#include "compiler/cc/source_options.h"
#include "compiler/cuda/gpu.h"
#include "compiler/files.h"
#include "compiler/native/host_cpu.h"
#include "compiler/tune/use_recipes.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

constexpr int kWrongUsage = 2;

// In place of the copy's own name, which differs from run to run.
constexpr std::string_view kNameOfCopy = "#line 1 \"polyloom-generated.c\"\n";

// Stops a cross compiler, whose types need not be those that Clang assumed.
constexpr std::string_view kCheckTarget = R"(

#if !defined(__x86_64__) || !defined(__LP64__)
#error the target is not x86-64
#endif
)";

absl::StatusOr<CompileOptions> ReadOptions(const CcArguments& arguments,
                                           CompileOptions options = {}) {
  if (const CcArgument* target =
          arguments.Last({"--target", "--target=cuda", "--target=openmp"})) {
    const std::string name = target->name == "--target"
                                 ? target->value
                                 : target->name.substr(sizeof "--target");
    const std::optional<TargetKind> kind = TargetNamed(name);
    if (!kind)
      return Invalid("--target: ", name, " is neither openmp nor cuda");
    options.target = *kind;
  }
  if (const CcArgument* gpu = arguments.Last({"--gpu", "--gpu="})) {
    if (options.target != TargetKind::kCuda) {
      return Invalid("--gpu: needs --target cuda");
    }
    ASSIGN_OR_RETURN(options.gpu, At("--gpu", ResolveGpu(gpu->value)));
  }
  if (const CcArgument* fp = arguments.Last({"--fp"});
      fp != nullptr && fp->value != "strict" && fp->value != "relaxed") {
    return Invalid("--fp: ", fp->value, " is neither relaxed nor strict");
  }
  if (const CcArgument* threads = arguments.Last({"--threads"});
      threads != nullptr &&
      (!absl::SimpleAtoi(threads->value, &options.threads) ||
       options.threads < 1 || options.threads > 1024)) {
    return Invalid("--threads: ", threads->value, " is not from 1 to 1024");
  }
  if (const CcArgument* cpu = arguments.Last({"--cpu"})) {
    RETURN_IF_ERROR(At("--cpu", CpuFeatures(cpu->value).status()));
    RETURN_IF_ERROR(At(
        "--cpu", RequireHostInstructionSet(cpu->value, "rewriting a C file")));
    options.cpu = cpu->value;
  } else if (const CcArgument* march = arguments.Last({"-march="})) {
    options.cpu = march->value;
  }
  return options;
}

// The first line of Clang's diagnostics that is an error.
std::string_view FirstError(std::string_view message) {
  for (const std::string_view line : absl::StrSplit(message, '\n')) {
    if (absl::StrContains(line, "error: ")) return line;
  }
  return message;
}

class Driver {
 public:
  Driver(CcArguments arguments, Language driver, CompileOptions options)
      : arguments_(std::move(arguments)),
        compiler_(driver),
        sources_(arguments_, compiler_, std::move(options)) {}

  absl::StatusOr<int> Run() {
    Words command;
    if (arguments_.Has(Use::kNoCode) || CountInputs() == 0) {
      for (const CcArgument& argument : arguments_.all) {
        if (argument.use != Use::kPolyloom) {
          command = std::move(command) + argument.words;
        }
      }
      return compiler_.Run(command);
    }
    command = OptimizeSources();
    RETURN_IF_ERROR(failure_);
    int status = 0;
    if (links() || optimized_ < CountInputs()) {
      if (NeedsThreads()) {
        command = std::move(command) + compiler_.FindThreadLibrary(arguments_);
      }
      ASSIGN_OR_RETURN(status, compiler_.Run(command));
    }
    // After an error in the program, remarks would only be in the way.
    if (status == 0 && WantsRemarks()) {
      absl::FPrintF(stderr, "%s", remarks_);
    }
    return status;
  }

 private:
  bool links() const { return !arguments_.Has(Use::kStage); }

  int CountInputs() const {
    return static_cast<int>(
        arguments_.With({Use::kCSource, Use::kOtherInput}).size());
  }

  // Any object or library may have come from an earlier command.
  bool NeedsThreads() const {
    return links() &&
           !arguments_.Last({"-r", "-nostdlib", "-nodefaultlibs", "-nolibc"}) &&
           (optimized_ > 0 || arguments_.Has(Use::kOtherInput) ||
            arguments_.Has(Use::kLinker));
  }

  bool WantsRemarks() const {
    return arguments_.Last({"--remarks"}) != nullptr;
  }

  void Tell(std::string_view message) {
    absl::StrAppend(&remarks_, "polyloom: ", message, "\n");
  }

  // Compiles the sources that gain from it, and returns the command that
  // remains: with their objects in their place if it links, else without them.
  Words OptimizeSources() {
    // The real compiler refuses one output for several inputs.
    const bool tries =
        sources_.WantsSpeed() &&
        (links() || CountInputs() == 1 || !arguments_.Has(Use::kOutput));
    Words command;
    std::string given_language = "none";
    std::string passed_language = "none";
    const auto add_input = [&](const std::string& path,
                               const std::string& language) {
      if (std::exchange(passed_language, language) != language) {
        command.push_back("-x" + language);
      }
      command.push_back(path);
    };
    for (const auto& [use, words, name, value, language] : arguments_.all) {
      if (use == Use::kLanguage) {
        given_language = value;
      } else if (use == Use::kCSource && tries &&
                 TryOptimize(value, language)) {
        if (links()) add_input(OutputFor(value), "none");
        ++optimized_;
      } else if (use == Use::kCSource || use == Use::kOtherInput) {
        add_input(value, given_language);
      } else if (use != Use::kPolyloom) {
        command = std::move(command) + words;
      }
    }
    return command;
  }

  std::string OutputFor(const fs::path& source) const {
    if (links()) return folder_.path() / absl::StrCat(optimized_, ".o");
    if (const CcArgument* output =
            arguments_.Last({"-o", "--output", "--output="})) {
      return output->value;
    }
    return source.filename().replace_extension(arguments_.Last({"-S"}) ? ".s"
                                                                       : ".o");
  }

  bool TryOptimize(const std::string& source, Language language) {
    const absl::StatusOr<bool> done = Optimize(source, language);
    if (absl::IsUnavailable(done.status())) failure_.Update(done.status());
    if (!done.ok()) {
      Tell(absl::StrCat(source, " is compiled as it is: ",
                        FirstError(done.status().message())));
    }
    return done.value_or(false);
  }

  // Makes OutputFor(source), unless the source has nothing to optimize.
  absl::StatusOr<bool> Optimize(const std::string& source, Language language) {
    const Words flags = arguments_.With({Use::kMeaning, Use::kOther});
    ASSIGN_OR_RETURN(CSourceOptions options, sources_.For(source, language));
    if (WantsRemarks()) {
      ListenForRemarks(options, [&](std::string_view text) { Tell(text); });
    }
    ASSIGN_OR_RETURN(const RewrittenSource rewritten,
                     RewriteCSource(source, options));
    if (rewritten.regions == 0) return false;

    // Warnings and the dependency file are those of the original.
    ASSIGN_OR_RETURN(
        const Captured original,
        compiler_.Capture(flags + arguments_.With({Use::kDependencies}) +
                          (links() ? arguments_.With({Use::kOutput})
                                   : Words{"-o", OutputFor(source)}) +
                          Words{"-fsyntax-only", FlagFor(language), source}));

    ASSIGN_OR_RETURN(const fs::path place, NewEmptyFolder());
    const fs::path copy = place / fs::path(source).filename();
    const std::string_view text =
        absl::StripPrefix(rewritten.text, kByteOrderMark);
    RETURN_IF_ERROR(
        WriteScratchFile({copy, {kNameOfCopy, text, kCheckTarget}}));
    const std::string home = fs::path(source).remove_filename();
    ASSIGN_OR_RETURN(
        const Captured generated,
        compiler_.Capture(sources_.AddedFlags(source) + flags +
                          Words{absl::StrCat("-ffile-prefix-map=",
                                             place.native(), "/=", home),
                                "-w", arguments_.Last({"-S"}) ? "-S" : "-c",
                                copy, "-o", OutputFor(source)}));
    absl::FPrintF(stderr, "%s", original.errors);
    absl::PrintF("%s", generated.output);
    return true;
  }

  // The compiler looks for "x.h" and "../x.h" beside a copy first. It must find
  // neither another copy there, nor a stranger's file in /tmp.
  absl::StatusOr<fs::path> NewEmptyFolder() {
    constexpr int kDepth = 16;
    fs::path path = folder_.path() / absl::StrCat(copies_++);
    for (int i = 0; i < kDepth; ++i) path /= "_";
    std::error_code error;
    fs::create_directories(path, error);
    if (error) return Invalid(path.native(), ": ", error.message());
    return path;
  }

  const CcArguments arguments_;
  const RealCompiler compiler_;
  SourceOptions sources_;
  const TemporaryFolder folder_;
  std::string remarks_;
  absl::Status failure_;
  int optimized_ = 0;
  int copies_ = 0;
};

}  // namespace

absl::StatusOr<CSourceOptions> OptionsOfCc(const Words& words,
                                           const std::string& source,
                                           Language language,
                                           CompileOptions options) {
  const CcArguments arguments = CcArguments::Parse(words);
  ASSIGN_OR_RETURN(options, ReadOptions(arguments, std::move(options)));
  const RealCompiler compiler(language);
  SourceOptions sources(arguments, compiler, std::move(options));
  if (!sources.WantsSpeed()) {
    return Unsupported("its optimization level asks for no speed");
  }
  return sources.For(source, language);
}

absl::StatusOr<int> RunCc(const Words& words, Language driver, bool optimize) {
  CcArguments arguments = CcArguments::Parse(words, driver);
  absl::StatusOr<CompileOptions> options = ReadOptions(arguments);
  if (!options.ok()) {
    absl::FPrintF(stderr, "polyloom: %s\n", options.status().message());
    return kWrongUsage;
  }
  options->optimize = optimize;
  const CcArgument* recipes = arguments.Last({"--recipes"});
  if (arguments.Last({"-w"}) == nullptr) {
    options->warn = [](std::string_view text) {
      absl::FPrintF(stderr, "polyloom: %s\n", text);
    };
  }
  RETURN_IF_ERROR(UseRecipes(recipes == nullptr ? "" : recipes->value, *options,
                             options->warn));
  return Driver(std::move(arguments), driver, *std::move(options)).Run();
}

}  // namespace polyloom
