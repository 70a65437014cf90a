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
#include "codegen/library/weights.h"
#include "codegen/openmp/kernels.h"
#include "codegen/openmp/launch_c.h"
#include "sdfg/support/status.h"

namespace polyloom::openmp {
namespace {

// Less takes about as long as waking the threads.
constexpr int64_t kWorkThatPaysForThreads = 1 << 15;

// Those that matter to loops, and that gcc and clang can both test for.
constexpr std::string_view kFeatures[] = {
    "sse4.2", "avx",     "avx2",     "fma",      "bmi",
    "bmi2",   "avx512f", "avx512vl", "avx512bw", "avx512dq"};

// GCC would hoist constants out of the loops around a register tile, and then
// spill the tile to make room for them.
constexpr std::string_view kOpening = R"(
static inline bool pl_cpu_suits(void) {
  return $0;
}

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("$1"))), apply_to = function)
#pragma STDC FP_CONTRACT $2
#else
#pragma GCC push_options
#pragma GCC target("$1")
#pragma GCC optimize("O3", "no-move-loop-invariants", "fp-contract=$3")
#endif

)";

constexpr std::string_view kClosing = R"(#ifdef __clang__
#pragma STDC FP_CONTRACT DEFAULT
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
)";

}  // namespace

absl::StatusOr<std::string> Splice::Add(
    Sdfg sdfg, const CallContract& contract,
    absl::Span<const std::string> arguments) {
  RETURN_IF_ERROR(CheckPrintable(sdfg));
  RETURN_IF_ERROR(library::BindToContract(sdfg, contract));
  const TeamOptions team = {
      .strict = options_.strict,
      .suffix = absl::StrCat("_", count_++),
      .clauses = absl::StrCat(
          "if (pl_this->parallel)",
          options_.threads > 0
              ? absl::StrCat(" num_threads(", options_.threads, ")")
              : ""),
      .first_thread = "master"};  // `masked` needs gcc 12.
  routines_ += PrintKernels(sdfg, library::WeightsFile(sdfg), prelude_, team);
  c::Writer body(1);
  const std::string parameters =
      library::PrintChecks(sdfg, contract, options_.least_work, prelude_, body);
  body.Line("const pl_call call = {spans, symbols, 0, work >= ",
            kWorkThatPaysForThreads, "};");
  body.Line("return pl_launch(pl_execute", team.suffix, ", call, arena);");
  absl::StrAppend(&routines_, "\nstatic bool pl_run", team.suffix, "(",
                  parameters, ") {\n", body.text(), "}\n\n");
  const std::string& prefix = options_.scope.prefix;
  return absl::StrCat(prefix, "cpu_suits() && ", prefix, "run", team.suffix,
                      "(", absl::StrJoin(arguments, ", "), ")");
}

std::string Splice::Text() const {
  std::vector<std::string_view> features = {"sse2"};
  std::string test = "true";
  for (const std::string_view feature : kFeatures) {
    if (std::ranges::count(options_.cpu_features, feature) == 0) continue;
    features.push_back(feature);
    absl::StrAppend(&test, " &&\n         __builtin_cpu_supports(\"", feature,
                    "\")");
  }

  const std::string code = absl::StrCat(
      absl::Substitute(kOpening, test, absl::StrJoin(features, ","),
                       options_.strict ? "OFF" : "ON",
                       options_.strict ? "off" : "fast"),
      library::RoutineRuntime(), kLaunchC, "\n", prelude_.text(), routines_,
      kClosing);
  return library::Isolate(code, options_.scope);
}

}  // namespace polyloom::openmp
