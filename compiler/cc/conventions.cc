#include "compiler/cc/conventions.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "codegen/openmp/splice.h"
#include "compiler/cc/arguments.h"
#include "compiler/files.h"
#include "compiler/native/host_cpu.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Each function is told apart by the instructions that it may have.
constexpr std::string_view kProbe = R"(
double polyloom_a(double a, double b, double c) { return a * b + c; }
float polyloom_b(float a, float b) { return (a + b) - a; }
double polyloom_c(double a, double b, double c) {
  double product = a * b;
  return product - c;
}
#ifdef __NO_MATH_ERRNO__
int polyloom_without_errno = 1;
#endif
)";

// The start of the features whose vectors are wider than the flags want.
std::string_view TooWide(const Words& flags) {
  const CcArguments arguments = CcArguments::Parse(flags);
  const CcArgument* width = arguments.Last({"-mprefer-vector-width="});
  if (width != nullptr && width->value == "128") return "avx";
  const bool is_256 = (width != nullptr && width->value == "256") ||
                      arguments.Last({"-mno-evex512"}) != nullptr;
  return is_256 ? "avx512" : "none";
}

}  // namespace

absl::StatusOr<c_frontend::FloatRules> FindFloatRules(
    const RealCompiler& compiler, const Words& flags) {
  const TemporaryFolder folder;
  const std::string source = folder.path() / "probe.c";
  const std::string output = folder.path() / "probe.s";
  RETURN_IF_ERROR(WriteScratchFile({source, {kProbe}}));
  RETURN_IF_ERROR(compiler
                      .Capture(flags + Words{"-w", "-g0", "-fno-lto", "-S",
                                             source, "-o", output})
                      .status());
  ASSIGN_OR_RETURN(const std::string assembly, ReadFile(output));
  const auto has = [&](std::string_view text) {
    return absl::StrContains(assembly, text);
  };
  using enum c_frontend::FloatRules::Contraction;
  const bool contracts = has("\tvfmadd");
  return c_frontend::FloatRules{
      .is_strict = has("subss\t") || !(contracts || has("mulsd\t")),
      .contraction = has("\tvfmsub") ? kAnywhere
                     : contracts     ? kInExpressions
                                     : kNever,
      .sets_errno = !has("polyloom_without_errno")};
}

absl::StatusOr<std::vector<std::string>> FindCpuFeatures(
    const RealCompiler& compiler, const Words& flags, std::string_view cpu) {
  ASSIGN_OR_RETURN(const std::vector<std::string> of_cpu, CpuFeatures(cpu));
  Words wanted;
  for (const std::string_view feature : openmp::kSpliceFeatures) {
    if (std::ranges::count(of_cpu, feature) > 0) {
      wanted.push_back(absl::StrCat("-m", feature));
    }
  }
  ASSIGN_OR_RETURN(
      const Captured macros,
      compiler.Capture(wanted + flags +
                       Words{"-w", "-dM", "-E", "-xc", "/dev/null"}));
  const std::string_view too_wide = TooWide(flags);
  std::vector<std::string> features = {"sse2"};
  for (const std::string_view feature : openmp::kSpliceFeatures) {
    const std::string macro =
        absl::StrReplaceAll(absl::AsciiStrToUpper(feature), {{".", "_"}});
    if (absl::StrContains(macros.output, "#define __" + macro + "__ ") &&
        !feature.starts_with(too_wide)) {
      features.emplace_back(feature);
    }
  }
  return features;
}

}  // namespace polyloom
