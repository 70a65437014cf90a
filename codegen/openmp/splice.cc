#include "codegen/openmp/splice.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "codegen/c/code.h"
#include "codegen/c/index.h"
#include "codegen/openmp/kernels.h"
#include "codegen/openmp/launch_c.h"
#include "codegen/openmp/signature.h"
#include "codegen/openmp/weights.h"
#include "sdfg/support/status.h"

namespace polyloom::openmp {
namespace {

// Less takes about as long as waking the threads.
constexpr int64_t kWorkThatPaysForThreads = 1 << 15;

// Those that matter to loops, and that gcc and clang can both test for.
constexpr std::string_view kFeatures[] = {
    "sse4.2", "avx",     "avx2",     "fma",      "bmi",
    "bmi2",   "avx512f", "avx512vl", "avx512bw", "avx512dq"};

// The user's warnings are meant for the user's code.
constexpr std::string_view kIgnoredWarnings[] = {
    "pragmas",
    "unknown-warning-option",
    "unknown-pragmas",
    "everything",
    "aggregate-return",
    "aggressive-loop-optimizations",
    "alloca",
    "array-bounds",
    "bad-function-cast",
    "c++-compat",
    "cast-align",
    "conversion",
    "declaration-after-statement",
    "deprecated-openmp",
    "float-conversion",
    "float-equal",
    "inline",
    "maybe-uninitialized",
    "overflow",
    "padded",
    "pedantic",
    "psabi",
    "shadow",
    "sign-compare",
    "sign-conversion",
    "stringop-overflow",
    "tautological-compare",
    "type-limits",
    "uninitialized",
    "unused-but-set-variable",
    "unused-function",
    "unused-macros",
    "unused-parameter",
    "unused-variable"};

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

// What the printers take from <stdint.h> and <stdbool.h>: by name, the rest of
// each #define.
std::map<std::string, std::string> StandardNames() {
  std::map<std::string, std::string> names = {
      {"bool", " _Bool"},
      {"true", " 1"},
      {"false", " 0"},
      {"INT32_MIN", " (-__INT32_MAX__ - 1)"},
      {"INT64_MIN", " (-__INT64_MAX__ - 1)"},
      {"INT64_C", "(x) x##L"},
      {"UINT64_C", "(x) x##UL"}};
  for (const int bits : {8, 16, 32, 64}) {
    names[absl::StrCat("int", bits, "_t")] =
        absl::StrCat(" __INT", bits, "_TYPE__");
    names[absl::StrCat("uint", bits, "_t")] =
        absl::StrCat(" __UINT", bits, "_TYPE__");
  }
  return names;
}

// Puts `prefix` on the names at file scope: "pl_...", and vector types such as
// "f32x8_t". Variables are never named like either.
std::string WithPrefix(std::string_view code, std::string_view prefix) {
  const auto is_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '_';
  };
  std::string result;
  while (!code.empty()) {
    const size_t length =
        std::ranges::find_if_not(code, is_word) - code.begin();
    std::string_view word = code.substr(0, std::max<size_t>(length, 1));
    code.remove_prefix(word.size());
    if (word.starts_with("pl_")) {
      word.remove_prefix(3);
      result += prefix;
    } else if (word.ends_with("_t") && word.find('x') != word.npos) {
      result += prefix;
    }
    result += word;
  }
  return result;
}

// The function that checks `contract`, and then launches the kernels.
std::string PrintRoutine(const Sdfg& sdfg, const CallContract& contract,
                         const std::string& suffix, int64_t least_work,
                         c::Prelude& prelude) {
  const auto checked = [&](const SymInt& size) {
    return Checked(sdfg, prelude, size);
  };
  std::vector<std::string> parameters;
  c::Writer out(1);
  out.Line("int64_t symbols[", sdfg.symbols.size() + 1, "];");
  out.Line("bool ok = true;");
  size_t count = 0;
  for (const Symbol& symbol : contract.arguments) {
    const std::string name = absl::StrCat("s", count);
    parameters.push_back("int64_t " + name);
    out.Line("if (", name, " < ", symbol.range.min, " || ", name, " > ",
             symbol.range.max, ") return false;  // ", symbol.name);
    out.Line("symbols[", count++, "] = ", name, ";");
  }
  out.Line("const int64_t work = ", checked(contract.work), ";");
  out.Line("if (work < ", least_work, ") return false;");
  for (const Definition& definition : contract.definitions) {
    out.Line("symbols[", count++, "] = ", checked(definition.value), ";");
  }
  for (const SymInt& requirement : contract.requirements) {
    out.Line("if (", checked(requirement), " < 0) return false;");
  }

  count = 0;
  const auto pass = [&](const SymInt& offset, const SymInt& bytes,
                        bool written) {
    const std::string name = absl::StrCat("p", count++);
    parameters.push_back((written ? "void* " : "const void* ") + name);
    out.Line("    {pl_at(", name, ", ", checked(offset), "), ", checked(bytes),
             written ? ", true}," : ", false},");
  };
  out.Line("const pl_span spans[] = {");
  for (const ContainerId id : sdfg.Inputs()) {
    const Container& input = sdfg[id];
    pass(contract.origins.at(count) * ByteSize(input.dtype), input.ByteCount(),
         input.role == Role::kInOut);
  }
  for (const int64_t bytes : contract.observed_bytes) pass(0, bytes, false);
  out.Line("    {0, 0, false}};");

  out.Line("int64_t arena = 0;");
  for (const Container& container : sdfg.containers()) {
    if (const auto& offset = container.layout.arena_offset) {
      out.Line("arena = ", c::AtomHelper(prelude, Atom::Kind::kMax), "(arena, ",
               checked(*offset + container.ByteCount()), ");");
    }
  }
  out.Line("const pl_call call = {spans, symbols, 0, work >= ",
           kWorkThatPaysForThreads, "};");
  out.Line("return ok && pl_launch(pl_execute", suffix, ", call, ", count,
           ", arena);");
  return absl::StrCat(
      "\nstatic bool pl_run", suffix, "(",
      parameters.empty() ? "void" : absl::StrJoin(parameters, ", "), ") {\n",
      out.text(), "}\n\n");
}

}  // namespace

absl::StatusOr<std::string> Splice::Add(
    Sdfg sdfg, const CallContract& contract,
    absl::Span<const std::string> arguments) {
  RETURN_IF_ERROR(CheckPrintable(sdfg));
  sdfg.RemoveUnusedContainers();
  for (const Container& container : sdfg.containers()) {
    if (container.role == Role::kConstant || container.role == Role::kOutput) {
      return Unsupported("a C file has no place for the ", Name(container.role),
                         " ", container.name);
    }
    if (!container.ByteCount().valid()) {
      return Unsupported("the size of ", container.name, " overflows");
    }
  }
  sdfg.symbols = contract.arguments;
  for (const Definition& definition : contract.definitions) {
    sdfg.symbols.push_back(definition.symbol);
  }
  const TeamOptions team = {
      .strict = options_.strict,
      .suffix = absl::StrCat("_", count_++),
      .clauses = absl::StrCat(
          "if (pl_this->parallel)",
          options_.threads > 0
              ? absl::StrCat(" num_threads(", options_.threads, ")")
              : ""),
      .first_thread = "master"};  // `masked` needs gcc 12.
  routines_ += PrintKernels(sdfg, WeightsFile(sdfg), prelude_, team);
  routines_ +=
      PrintRoutine(sdfg, contract, team.suffix, options_.least_work, prelude_);
  return absl::StrCat(options_.prefix, "cpu_suits() && ", options_.prefix,
                      "run", team.suffix, "(", absl::StrJoin(arguments, ", "),
                      ")");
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

  c::Writer before;
  c::Writer after;
  before.Line("/* Generated by Polyloom, up to the #line directive. */");
  before.Line("#pragma GCC diagnostic push");
  for (const std::string_view warning : kIgnoredWarnings) {
    before.Line("#pragma GCC diagnostic ignored \"-W", warning, "\"");
  }
  std::map<std::string, std::string> macros = StandardNames();
  for (const std::string& name : options_.macros) macros.try_emplace(name);
  for (const auto& [name, definition] : macros) {
    before.Line("#pragma push_macro(\"", name, "\")\n#undef ", name);
    if (!definition.empty()) before.Line("#define ", name, definition);
    after.Line("#undef ", name, "\n#pragma pop_macro(\"", name, "\")");
  }
  after.Line("#pragma GCC diagnostic pop");

  const std::string code = absl::StrCat(
      absl::Substitute(kOpening, test, absl::StrJoin(features, ","),
                       options_.strict ? "OFF" : "ON",
                       options_.strict ? "off" : "fast"),
      kLaunchC, "\n", prelude_.text(), routines_, kClosing);
  return before.text() + WithPrefix(code, options_.prefix) + after.text();
}

}  // namespace polyloom::openmp
