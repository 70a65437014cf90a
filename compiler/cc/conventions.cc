#include "compiler/cc/conventions.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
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
void polyloom_d(int n, int* a, const int* b) {
  int i;
  for (i = 0; i < n; ++i) a[i] += b[i];
}
#ifdef __NO_MATH_ERRNO__
int polyloom_without_errno = 1;
#endif
)";

constexpr std::string_view kInLibmvec =
    "exp log tanh erf sin cos tan asin acos atan sinh cosh asinh acosh atanh "
    "erfc exp2 expm1 log2 log10 log1p cbrt atan2 hypot pow";

constexpr std::string_view kLoopOfCalls = R"(
$1 polyloom_of_$0[128];
void polyloom_$0(void) {
  $1* a = polyloom_of_$0;
  for (int i = 0; i < 64; ++i) a[i] = $0(a[i]$2);
}
)";

absl::StatusOr<std::string> AssemblyOf(std::string_view probe,
                                       const RealCompiler& compiler,
                                       const Words& flags) {
  const TemporaryFolder folder;
  const std::string source = folder.path() / "probe.c";
  const std::string output = folder.path() / "probe.s";
  RETURN_IF_ERROR(WriteScratchFile({source, {probe}}));
  RETURN_IF_ERROR(compiler
                      .Capture(flags + Words{"-w", "-g0", "-fno-lto", "-S",
                                             source, "-o", output})
                      .status());
  return ReadFile(output);
}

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

absl::StatusOr<Conventions> FindConventions(const RealCompiler& compiler,
                                            const Words& flags) {
  ASSIGN_OR_RETURN(const std::string assembly,
                   AssemblyOf(kProbe, compiler, flags));
  const auto has = [&](std::string_view text) {
    return absl::StrContains(assembly, text);
  };
  using enum c_frontend::FloatRules::Contraction;
  const bool contracts = has("\tvfmadd");
  const c_frontend::FloatRules rules = {
      .is_strict = has("subss\t") || !(contracts || has("mulsd\t")),
      .contraction = has("\tvfmsub") ? kAnywhere
                     : contracts     ? kInExpressions
                                     : kNever,
      .sets_errno = !has("polyloom_without_errno")};
  const int64_t vector_bytes = has("%zmm")    ? 64
                               : has("%ymm")  ? 32
                               : has("paddd") ? 16
                                              : 0;
  return Conventions{rules, vector_bytes};
}

absl::StatusOr<std::vector<std::string>> FindVectorFunctions(
    const RealCompiler& compiler, const Words& flags, const Expansion& source) {
  std::vector<std::string> used;
  std::string probe = "#include <math.h>\n";
  for (const std::string_view stem : absl::StrSplit(kInLibmvec, ' ')) {
    if (!source.Mentions(stem)) continue;
    const bool is_binary = stem == "pow" || stem == "atan2" || stem == "hypot";
    for (const bool is_single : {false, true}) {
      used.push_back(absl::StrCat(stem, is_single ? "f" : ""));
      absl::SubstituteAndAppend(&probe, kLoopOfCalls, used.back(),
                                is_single ? "float" : "double",
                                is_binary ? ", a[i + 64]" : "");
    }
  }
  if (used.empty()) return used;
  ASSIGN_OR_RETURN(const std::string assembly,
                   AssemblyOf(probe, compiler, flags));
  std::erase_if(used, [&](const std::string& name) {
    return !absl::StrContains(assembly, "v_" + name + "@") &&
           !absl::StrContains(assembly, "v_" + name + "\n");
  });
  return used;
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
      compiler.Capture(wanted + flags + Words{"-w", "-dM", "-E", "/dev/null"}));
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

absl::StatusOr<Words> FindCppLibrary(const RealCompiler& compiler,
                                     const Words& flags) {
  ASSIGN_OR_RETURN(const Captured listing,
                   compiler.Capture(flags + Words{"-E", "-v", "/dev/null"}));
  Words found = {"-nostdinc++"};
  // Each folder that it searches has a line, behind one space.
  for (const std::string_view line : absl::StrSplit(listing.errors, '\n')) {
    if (std::error_code ignored;
        line.starts_with(' ') && absl::StrContains(line, "/c++") &&
        std::filesystem::is_directory(line.substr(1), ignored)) {
      found = found + Words{"-isystem", std::string(line.substr(1))};
    }
  }
  return found;
}

}  // namespace polyloom
