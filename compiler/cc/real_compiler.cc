#include "compiler/cc/real_compiler.h"

#include <cstddef>
#include <cstdlib>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {

RealCompiler::RealCompiler() {
  // Read once and hidden from children, so that naming Polyloom itself ends.
  static const std::string kCommand = [] {
    const char* variable = std::getenv("POLYLOOM_CC");
    const std::string command = variable == nullptr ? "" : variable;
    unsetenv("POLYLOOM_CC");
    return command;
  }();
  command_ = SplitWords(kCommand);
  if (command_.empty()) command_ = {"cc"};
}

absl::StatusOr<int> RealCompiler::Run(const Words& arguments) const {
  constexpr size_t kLongestCommand = 100'000;
  const std::string text = JoinWords(arguments);
  if (text.size() <= kLongestCommand) return RunProcess(command_ + arguments);
  const TemporaryFolder folder;
  const std::string file = folder.path() / "arguments";
  RETURN_IF_ERROR(WriteScratchFile({file, {text}}));
  return RunProcess(command_ + Words{"@" + file});
}

absl::StatusOr<Captured> RealCompiler::Capture(const Words& arguments) const {
  ASSIGN_OR_RETURN(Captured result, CaptureProcess(command_ + arguments));
  if (result.status == 0) return result;
  for (const std::string_view line : absl::StrSplit(result.errors, '\n')) {
    if (absl::StrContains(line, "error")) return Invalid(line);
  }
  return Invalid(command_[0], " exits with status ", result.status);
}

Words RealCompiler::FindOpenMpRuntime(const CcArguments& arguments) const {
  constexpr std::string_view kProgram =
      "int omp_get_max_threads(void);\n"
      "int main(void) { return omp_get_max_threads(); }\n";
  const TemporaryFolder folder;
  const std::string source = folder.path() / "probe.c";
  if (!WriteScratchFile({source, {kProgram}}).ok()) return {};
  Words flags = arguments.With({Use::kOther, Use::kForbidding});
  for (const CcArgument& argument : arguments.all) {
    if (argument.name == "-L" || argument.name == "-static" ||
        argument.name.starts_with("--sysroot")) {
      flags = flags + argument.words;
    }
  }
  const auto probe = Capture(flags + Words{"-w", "-v", "-fopenmp", source, "-o",
                                           folder.path() / "probe"});
  if (!probe.ok()) return {};
  Words runtime = {"-Wl,--push-state,--as-needed"};
  for (const std::string_view line : absl::StrSplit(probe->errors, '\n')) {
    if (!absl::StrContains(line, " -lc ")) continue;  // Not the linker's.
    for (const CcArgument& flag : CcArguments::Parse(SplitWords(line)).all) {
      const bool is_runtime =
          flag.value == "pthread" || absl::StrContains(flag.value, "omp");
      if (flag.name == "-L" || (flag.name == "-l" && is_runtime)) {
        runtime.push_back(flag.name + flag.value);
      }
    }
  }
  return runtime + Words{"-Wl,--pop-state"};
}

absl::StatusOr<RealCompiler::Expansion> RealCompiler::Expand(
    const std::string& source, const Words& flags) const {
  ASSIGN_OR_RETURN(
      const Captured result,
      Capture(flags + Words{"-w", "-D__TIME__=\"\"", "-E", "-xc", source}));
  Expansion expansion;
  bool in_system_header = false;
  for (const std::string_view line : absl::StrSplit(result.output, '\n')) {
    if (line.starts_with("# ")) {  // # LINE "FILE" FLAGS
      in_system_header = line.ends_with(" 3") || line.ends_with(" 3 4");
    } else if (line.starts_with("#pragma omp")) {
      expansion.has_openmp_pragma = true;
    } else if (!in_system_header && !line.starts_with('#')) {
      // A header's __FILE__ starts with "./" or not, by how it was found.
      expansion.code +=
          absl::StrReplaceAll(line, {{" ", ""}, {"\t", ""}, {"\"./", "\""}});
    }
  }
  return expansion;
}

}  // namespace polyloom
