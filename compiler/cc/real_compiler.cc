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

Words RealCompiler::FindThreadLibrary(const CcArguments& arguments) const {
  const auto found = Capture(arguments.With({Use::kMeaning, Use::kOther}) +
                             Words{"-print-file-name=libpthread.a"});
  if (!found.ok() || !found->output.starts_with('/')) return {};
  return {"-Wl,--push-state,--as-needed", "-lpthread", "-Wl,--pop-state"};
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
    } else if (line.starts_with('#')) {
      for (const std::string_view word :
           {"FP_CONTRACT", "float_control", "clang fp", "GCC optimize"}) {
        expansion.has_own_float_rules |= absl::StrContains(line, word);
      }
    } else if (!in_system_header) {
      // A header's __FILE__ starts with "./" or not, by how it was found.
      expansion.code +=
          absl::StrReplaceAll(line, {{" ", ""}, {"\t", ""}, {"\"./", "\""}});
    }
  }
  for (const std::string_view attribute : {"optimize(\"", "optimize__(\""}) {
    expansion.has_own_float_rules |=
        absl::StrContains(expansion.code, attribute);
  }
  return expansion;
}

}  // namespace polyloom
