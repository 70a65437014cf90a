#include "compiler/cc/whole_program.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/cc/compare_output.h"
#include "compiler/cc/driver.h"
#include "compiler/cc/real_compiler.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// The length of the comment, literal or word that starts `text`, or else 1.
size_t TokenLength(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) {
    return std::min(text.find("*/", 2), text.size() - 2) + 2;
  }
  if (text[0] == '"' || text[0] == '\'') {
    size_t i = 1;
    while (i < text.size() && text[i] != text[0] && text[i] != '\n') {
      i += text[i] == '\\' ? 2 : 1;
    }
    return std::min(i + 1, text.size());
  }
  const auto* end = std::ranges::find_if_not(
      text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  return std::max<size_t>(end - text.begin(), 1);
}

// Whether `main(` appears outside comments and literals.
bool NamesMain(std::string_view code) {
  for (std::string_view rest = code; !rest.empty();) {
    const std::string_view token = rest.substr(0, TokenLength(rest));
    rest = absl::StripLeadingAsciiWhitespace(rest.substr(token.size()));
    if (token == "main" && rest.starts_with('(')) return true;
  }
  return false;
}

// Builds into `folder`, and returns the command that runs the result.
absl::StatusOr<Words> Build(const WholeProgram& program, bool optimized,
                            const TemporaryFolder& folder) {
  const CompileOptions& options = program.options;
  const std::string path = folder.path() / (optimized ? "optimized" : "plain");
  Words words = program.compiler_arguments +
                Words{"-O3", "-march=" + options.cpu, "-lm", "-o", path};
  if (options.float_mode == FloatMode::kStrict) {
    words.emplace_back("-ffp-contract=off");
  }
  if (optimized && options.threads > 0) {
    words = words + Words{"--threads", absl::StrCat(options.threads)};
  }
  const bool is_for_gpu = optimized && options.target == TargetKind::kCuda;
  if (is_for_gpu) {
    words = words + Words{"--target", "cuda", "--gpu", options.gpu};
  }
  const bool is_ours = is_for_gpu || (optimized && options.optimize);
  if (is_ours && options.float_mode == FloatMode::kRelaxed) {
    words = words + Words{"--fp", "relaxed"};
  }
  if (is_ours && program.takes_all_loops) words.emplace_back("--all-loops");
  if (is_ours && !program.recipes.empty()) {
    words = words + Words{"--recipes", program.recipes};
  }
  ASSIGN_OR_RETURN(const int status,
                   is_ours ? RunCc(words, program.language, options.optimize)
                           : RealCompiler(program.language).Run(words));
  if (status != 0) return Invalid("the program does not build");
  return Words{path} + program.arguments;
}

// With the last line of its errors, which is the likeliest to say why.
absl::Status CheckExit(std::string_view who, const Captured& run) {
  if (run.status == 0) return absl::OkStatus();
  std::string_view last = absl::StripAsciiWhitespace(run.errors);
  last.remove_prefix(last.rfind('\n') + 1);
  return Invalid(who, " exits with status ", run.status,
                 last.empty() ? "" : ": ", last);
}

absl::StatusOr<double> Milliseconds(const Words& command) {
  const auto start = std::chrono::steady_clock::now();
  ASSIGN_OR_RETURN(const Captured run, CaptureProcess(command));
  RETURN_IF_ERROR(CheckExit("it", run));
  const auto time = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::milli>(time).count();
}

}  // namespace

absl::StatusOr<bool> HasMain(const std::string& source, Language language,
                             const Words& flags) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(source));
  if (!NamesMain(text)) return false;
  // It may be under an #if that is false.
  ASSIGN_OR_RETURN(const Captured expanded,
                   RealCompiler(language).Capture(
                       flags + Words{"-E", FlagFor(language), source}));
  return NamesMain(expanded.output);
}

absl::StatusOr<int> RunWholeProgram(const WholeProgram& program) {
  const TemporaryFolder folder;
  ASSIGN_OR_RETURN(const Words command, Build(program, true, folder));
  return RunProcess(command, Patience::kUnlimited);
}

absl::StatusOr<std::string> CheckWholeProgram(const WholeProgram& program,
                                              double tolerance) {
  const TemporaryFolder folder;
  ASSIGN_OR_RETURN(const Words plain, Build(program, false, folder));
  ASSIGN_OR_RETURN(const Words optimized, Build(program, true, folder));
  ASSIGN_OR_RETURN(const Captured expected, CaptureProcess(plain));
  RETURN_IF_ERROR(CheckExit("the plain program", expected));
  ASSIGN_OR_RETURN(const Captured actual, CaptureProcess(optimized));
  RETURN_IF_ERROR(CheckExit("the optimized program", actual));
  const std::string ours = actual.output + actual.errors;
  const std::string theirs = expected.output + expected.errors;
  auto summary = CompareOutput(ours, theirs, theirs, tolerance);
  if (summary.ok()) return summary;
  // The difference may be a time or an address.
  ASSIGN_OR_RETURN(const Captured again, CaptureProcess(plain));
  return CompareOutput(ours, theirs, again.output + again.errors, tolerance);
}

absl::StatusOr<ProgramTimes> TimeWholeProgram(const WholeProgram& program,
                                              double seconds) {
  const TemporaryFolder folder;
  ASSIGN_OR_RETURN(const Words plain, Build(program, false, folder));
  ASSIGN_OR_RETURN(const Words optimized, Build(program, true, folder));
  ProgramTimes times;
  double total = 0;
  while (times.plain.empty() || total < 1000 * seconds) {
    ASSIGN_OR_RETURN(times.plain.emplace_back(),
                     At("the plain program", Milliseconds(plain)));
    ASSIGN_OR_RETURN(times.optimized.emplace_back(),
                     At("the optimized program", Milliseconds(optimized)));
    total += times.plain.back() + times.optimized.back();
  }
  std::ranges::sort(times.optimized);
  std::ranges::sort(times.plain);
  return times;
}

}  // namespace polyloom
