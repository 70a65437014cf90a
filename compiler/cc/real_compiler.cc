#include "compiler/cc/real_compiler.h"

#include <cstddef>
#include <cstdlib>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

Words ToExpand(const std::string& source) {
  return {"-w", "-D__TIME__=\"\"", "-E", source};
}

Words TakeVariable(const char* name, const char* otherwise) {
  const Words words = SplitWords(absl::NullSafeStringView(std::getenv(name)));
  unsetenv(name);
  return words.empty() ? Words{otherwise} : words;
}

}  // namespace

RealCompiler::RealCompiler(Language driver) {
  // Read once and hidden from children, so that naming Polyloom itself ends.
  static const Words kOfC = TakeVariable("POLYLOOM_CC", "cc");
  static const Words kOfCpp = TakeVariable("POLYLOOM_CXX", "c++");
  command_ = driver == Language::kC ? kOfC : kOfCpp;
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

absl::StatusOr<Expansion> RealCompiler::Expand(const std::string& source,
                                               const Words& flags) const {
  ASSIGN_OR_RETURN(const Captured result, Capture(flags + ToExpand(source)));
  return Expansion::Of(result.output);
}

absl::StatusOr<Expansion> RealCompiler::ExpandAnyway(const std::string& source,
                                                     const Words& flags) const {
  ASSIGN_OR_RETURN(const Captured result,
                   CaptureProcess(command_ + flags + ToExpand(source)));
  return Expansion::Of(result.output);
}

}  // namespace polyloom
