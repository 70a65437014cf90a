#include "codegen/openmp/splice.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "codegen/c/code.h"
#include "codegen/library/call_checks.h"
#include "codegen/library/weights.h"
#include "codegen/openmp/contraction_c.h"
#include "codegen/openmp/flags_c.h"
#include "codegen/openmp/graph.h"
#include "codegen/openmp/launch_c.h"
#include "codegen/openmp/team.h"
#include "sdfg/support/status.h"

namespace polyloom::openmp {
namespace {

// Less takes about as long as waking the threads.
constexpr int64_t kWorkThatPaysForThreads = 1 << 15;

// In front of the target's pragmas, since it runs on any CPU.
constexpr std::string_view kBeforeTarget = R"(
#define PL_ANY_CPU

static inline bool pl_cpu_suits(void) {
  return $0;
}

)";

// GCC would hoist constants out of the loops around a register tile, and then
// spill the tile to make room for them. It may also give a store a null base,
// then take its kernel for one without effects, and drop the call. Where Clang
// is promised finite values, it takes an infinity for an error, even the one
// that a minimum starts from.
constexpr std::string_view kOpening = R"(
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("$0"))), apply_to = function)
#pragma float_control(push)
$1
#if __FINITE_MATH_ONLY__
#define __builtin_inf() __DBL_MAX__
#define __builtin_inff() __FLT_MAX__
#endif
#else
#pragma GCC push_options
#pragma GCC target("$0")
#pragma GCC optimize("O3", "no-move-loop-invariants", "no-ipa-pure-const", "no-ipa-modref"$2)
#endif

)";

constexpr std::string_view kClosing = R"(#ifdef __clang__
#undef __builtin_inf
#undef __builtin_inff
#pragma float_control(pop)
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
)";

// GCC's pop_options does not restore them. Without them the source would mean
// something else, and glibc would offer it no vector math functions.
constexpr std::string_view kMacrosOfFlags[] = {
    "__ASSOCIATIVE_MATH__", "__FAST_MATH__",       "__FINITE_MATH_ONLY__",
    "__NO_MATH_ERRNO__",    "__NO_SIGNED_ZEROS__", "__NO_TRAPPING_MATH__",
    "__RECIPROCAL_MATH__"};

std::string ForMacrosOfFlags(std::string_view pragma) {
  std::string lines;
  for (const std::string_view name : kMacrosOfFlags) {
    absl::StrAppend(&lines, "#pragma ", pragma, "(\"", name, "\")\n");
  }
  return lines;
}

// Strict code that may contract does so as the flags of its file say.
std::string ClangPragmas(const SpliceOptions& options) {
  return absl::StrCat(
      options.strict ? "#pragma float_control(precise, on)\n" : "",
      "#pragma STDC FP_CONTRACT ", options.contracts ? "ON" : "OFF");
}

std::string GccOptions(const SpliceOptions& options) {
  return absl::StrCat(
      options.strict ? R"(, "no-unsafe-math-optimizations")" : "",
      !options.contracts ? R"(, "fp-contract=off")"
      : options.strict   ? ""
                         : R"(, "fp-contract=fast")");
}

// Gives the graph copies of the scalars that it may write. Returns the
// statements that store those that it has changed.
std::vector<std::string> CopyScalars(const Sdfg& sdfg, c::Prelude& prelude,
                                     c::Writer& out) {
  std::vector<std::string> stores;
  for (int i = -1; const ContainerId id : sdfg.Inputs()) {
    ++i;
    if (sdfg[id].role != Role::kInOut || sdfg[id].rank() > 0) continue;
    const int64_t bytes = ByteSize(sdfg[id].dtype);
    out.Line(prelude.TypeName({sdfg[id].dtype}), " old", i, ", copy", i, ";");
    for (const std::string_view name : {"old", "copy"}) {
      out.Line("__builtin_memcpy(&", name, i, ", p", i, ", ", bytes, ");");
    }
    out.Line("spans[", i, "].data = (char*)&copy", i, ";");
    stores.push_back(
        absl::Substitute("pl_write_back(p$0, &old$0, &copy$0, $1);", i, bytes));
  }
  return stores;
}

}  // namespace

absl::StatusOr<std::string> Splice::Add(Sdfg sdfg, const CallContract& contract,
                                        const CallSite& site) {
  RETURN_IF_ERROR(CheckPrintable(sdfg));
  RETURN_IF_ERROR(library::BindToContract(sdfg, contract));
  const std::string suffix = absl::StrCat("_", count_++);
  c::RowSteps row_steps;
  for (const RowTable& table : contract.tables) {
    row_steps[sdfg.Inputs()[table.input]] = table.steps;
  }
  const GraphText graph = PrintGraph(
      sdfg, library::WeightsFile(sdfg), prelude_,
      {.strict = options_.strict, .suffix = suffix, .row_steps = row_steps});
  c::Writer body(1);
  const std::string parameters =
      library::PrintChecks(sdfg, contract, site.least_work, prelude_, body);
  const std::vector<std::string> stores = CopyScalars(sdfg, prelude_, body);
  body.Line("const pl_call call = {spans, symbols, 0};");
  if (options_.threads > 0)
    body.Line("if (!threads) threads = ", options_.threads, ";");
  body.Line("if (work < ", kWorkThatPaysForThreads, ") threads = 1;");
  body.Line("if (!pl_launch(&pl_graph", suffix, ", call, arena, threads, ",
            options_.borrows_team ? "true, " : "false, ",
            contract.may_mix_errors ? "true" : "false", ")) return false;");
  for (const std::string& store : stores) body.Line(store);
  body.Line("return true;");
  absl::StrAppend(&routines_, graph.kernels, graph.program,
                  "\nstatic bool pl_run", suffix, "(int32_t threads",
                  parameters == "void" ? "" : ", " + parameters, ") {\n",
                  body.text(), "}\n\n");
  const std::string& prefix = options_.scope.prefix;
  std::vector<std::string_view> arguments = {
      site.threads.empty() ? "0" : site.threads};
  arguments.insert(arguments.end(), site.arguments.begin(),
                   site.arguments.end());
  return absl::StrCat(prefix, "cpu_suits() && ", prefix, "run", suffix, "(",
                      absl::StrJoin(arguments, ", "), ")");
}

std::string Splice::Text() const {
  std::vector<std::string_view> features = {"sse2"};
  std::string test = "true";
  for (const std::string_view feature : kSpliceFeatures) {
    if (std::ranges::count(options_.cpu_features, feature) == 0) continue;
    features.push_back(feature);
    absl::StrAppend(&test, " &&\n         __builtin_cpu_supports(\"", feature,
                    "\")");
  }
  const auto has = [&](std::string_view feature) {
    return std::ranges::count(features, feature) > 0;
  };

  std::string vector_math;
  for (const std::string& function : options_.vector_functions) {
    if (has("avx2") || !has("avx"))
      absl::StrAppend(&vector_math, "#define PL_VECTOR_", function, "\n");
  }

  const std::string code = absl::StrCat(
      kFlagsC, absl::Substitute(kBeforeTarget, test), TeamRuntime(),
      options_.strict && !options_.contracts ? "#define PL_STRICT\n" : "",
      has("avx") ? "#define PL_AVX\n" : "",
      has("avx512bw") && has("avx512vl") ? "#define PL_AVX512\n" : "",
      vector_math, ForMacrosOfFlags("push_macro"),
      absl::Substitute(kOpening, absl::StrJoin(features, ","),
                       ClangPragmas(options_), GccOptions(options_)),
      library::RoutineRuntime(), kContractionC, "\n", kLaunchC, "\n",
      prelude_.text(), routines_, kClosing, ForMacrosOfFlags("pop_macro"));
  return library::Isolate(code, options_.scope);
}

}  // namespace polyloom::openmp
