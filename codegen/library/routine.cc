#include "codegen/library/routine.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/escape.h"
#include "codegen/c/index.h"
#include "codegen/library/inspections_c.h"
#include "codegen/library/signature.h"
#include "codegen/library/sizes_c.h"
#include "codegen/library/spans_c.h"
#include "sdfg/support/status.h"

namespace polyloom::library {
namespace {

// The user's warnings are meant for the user's code.
constexpr std::string_view kIgnoredWarnings[] = {
    "pragmas",
    "unknown-warning-option",
    "unknown-pragmas",
    "everything",
    "aggregate-return",
    "aggressive-loop-optimizations",
    "array-bounds",
    "bad-function-cast",
    "c++-compat",
    "c++11-narrowing",
    "cast-align",
    "cast-qual",
    "conversion",
    "declaration-after-statement",
    "float-conversion",
    "float-equal",
    "format-truncation",
    "inline",
    "int-to-pointer-cast",
    "maybe-uninitialized",
    "missing-field-initializers",
    "missing-noreturn",
    "narrowing",
    "old-style-cast",
    "overflow",
    "overlength-strings",
    "padded",
    "pedantic",
    "psabi",
    "redundant-decls",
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
    "unused-variable",
    "useless-cast",
    "zero-as-null-pointer-constant"};

// What the printers take from <stdint.h> and <stdbool.h>: by name, the rest of
// each #define.
std::map<std::string, std::string> StandardNames(bool is_cpp) {
  std::map<std::string, std::string> names = {
      {"INT32_MIN", " (-__INT32_MAX__ - 1)"},
      {"INT64_MIN", " (-__INT64_MAX__ - 1)"},
      {"INT64_C", "(x) x##L"},
      {"UINT64_C", "(x) x##UL"}};
  if (!is_cpp) {
    names.insert({{"bool", " _Bool"}, {"true", " 1"}, {"false", " 0"}});
  } else {
    names.insert(
        {{"restrict", " __restrict"}, {"_Static_assert", " static_assert"}});
  }
  for (const int bits : {8, 16, 32, 64}) {
    names[absl::StrCat("int", bits, "_t")] =
        absl::StrCat(" __INT", bits, "_TYPE__");
    names[absl::StrCat("uint", bits, "_t")] =
        absl::StrCat(" __UINT", bits, "_TYPE__");
  }
  return names;
}

// Puts `prefix` on the names at file scope: "pl_...", "PL_...", and vector
// types such as "f32x8_t". Variables are never named like these. Comments stay,
// since they name users' files.
std::string WithPrefix(std::string_view code, std::string_view prefix) {
  const auto is_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '_';
  };
  std::string result;
  while (!code.empty()) {
    if (code.starts_with("//")) {
      const std::string_view comment = code.substr(0, code.find('\n'));
      result += comment;
      code.remove_prefix(comment.size());
      continue;
    }
    const size_t length =
        std::ranges::find_if_not(code, is_word) - code.begin();
    std::string_view word = code.substr(0, std::max<size_t>(length, 1));
    code.remove_prefix(word.size());
    if (word.starts_with("pl_") || word.starts_with("PL_")) {
      word.remove_prefix(3);
      result += prefix;
    } else if (word.ends_with("_t") && word.find('x') != word.npos) {
      result += prefix;
    }
    result += word;
  }
  return result;
}

using SizePrinter = absl::FunctionRef<c::Code(const SymInt&)>;

void PrintRangeCheck(const std::string& value, const Symbol& symbol,
                     c::Writer& out) {
  out.Line("if (", value, " < ", symbol.range.min, " || ", value, " > ",
           symbol.range.max, ") return false;  // ",
           c::CommentText(symbol.name));
}

// Its results go to the symbols from `position` on.
void PrintScan(const Scan& scan, const std::string& array, size_t position,
               SizePrinter checked, c::Writer& out) {
  const bool is_of_values = scan.kind != Scan::Kind::kLengths;
  out.Open();
  out.Line("const int64_t first = ", checked(scan.first),
           ", last = ", checked(scan.last), ";");
  out.Line("if (!ok || !pl_scan_", is_of_values ? Name(scan.dtype) : "lengths",
           "(", array, ", first, last, ", scan.step, ", ",
           !is_of_values                      ? ""
           : scan.kind == Scan::Kind::kValues ? "false, "
                                              : "true, ",
           "symbols + ", position, ")) return false;");
  out.Close();
  for (const Symbol& symbol : {scan.least, scan.most}) {
    PrintRangeCheck(absl::StrCat("symbols[", position++, "]"), symbol, out);
  }
}

void PrintRowCheck(const Sdfg& sdfg, const CallContract& contract, size_t spans,
                   SizePrinter checked, c::Writer& out) {
  for (const RowTable& table : contract.tables) {
    out.Line("const pl_row_box boxes", table.input, "[] = {");
    for (const auto& [least, most, plane_stride] : table.boxes) {
      const bool has_planes = least.size() > 1;
      out.Line("    {{", checked(has_planes ? least[0] : 0), ", ",
               checked(has_planes ? most[0] : 0), "}, {", checked(least.back()),
               ", ", checked(most.back()), "}, ", plane_stride, "},");
    }
    out.Line("    {{0, 0}, {0, -1}, 1}};");
  }
  out.Line("pl_rows rows[", contract.tables.size() + spans, "] = {");
  for (const auto& [position, steps, boxes, first_column] : contract.tables) {
    const Container& input = sdfg[sdfg.Inputs()[position]];
    const int64_t size = ByteSize(input.dtype);
    out.Line("    {p", position, ", ", steps.size() > 1 ? steps[0] : 0, ", ",
             steps.back(), ", ", checked(first_column * size), ", ",
             checked((input.shape.back() - first_column) * size), ", ",
             input.role == Role::kInOut ? "true" : "false", ", boxes", position,
             ", ", boxes.size(), "},");
  }
  out.Line("};");
  out.Line("if (!ok || !pl_rows_are_apart(rows, ", contract.tables.size(),
           ", spans, ", spans, ")) return false;");
}

}  // namespace

absl::Status BindToContract(Sdfg& sdfg, const CallContract& contract) {
  sdfg.RemoveUnusedContainers();
  for (const Container& container : sdfg.containers()) {
    if (container.role == Role::kConstant || container.role == Role::kOutput ||
        container.role == Role::kFault) {
      return Unsupported("a C file has no place for the ", Name(container.role),
                         " ", container.name);
    }
    if (!container.ByteCount().valid()) {
      return Unsupported("the size of ", container.name, " overflows");
    }
  }
  sdfg.symbols = contract.arguments;
  for (const Scan& scan : contract.scans) {
    sdfg.symbols.insert(sdfg.symbols.end(), {scan.least, scan.most});
  }
  for (const Definition& definition : contract.definitions) {
    sdfg.symbols.push_back(definition.symbol);
  }
  return absl::OkStatus();
}

std::string PrintChecks(const Sdfg& sdfg, const CallContract& contract,
                        int64_t least_work, c::Prelude& prelude,
                        c::Writer& out) {
  const auto checked = [&](const SymInt& size) {
    return Checked(sdfg.symbols, prelude, size);
  };
  std::vector<std::string> parameters;
  out.Line("int64_t symbols[", sdfg.symbols.size() + 1, "];");
  out.Line("bool ok = true;");
  size_t count = 0;
  for (const Symbol& symbol : contract.arguments) {
    const std::string name = absl::StrCat("s", count);
    parameters.push_back("int64_t " + name);
    PrintRangeCheck(name, symbol, out);
    out.Line("symbols[", count++, "] = ", name, ";");
  }
  // A scan comes after the requirements which show that its elements exist.
  std::vector<SymInt> requirements = contract.requirements;
  const auto require_known = [&] {
    std::erase_if(requirements, [&](const SymInt& requirement) {
      const auto is_used = [&](const Symbol& symbol) {
        return Uses(requirement, symbol.name);
      };
      if (std::ranges::any_of(sdfg.symbols | std::views::drop(count), is_used))
        return false;
      out.Line("if (", checked(requirement), " < 0) return false;");
      return true;
    });
  };
  // A short call pays for no more scans than it takes to know that it is short.
  const auto tells_work = [&](const Scan& scan) {
    return Uses(contract.work, scan.least.name) ||
           Uses(contract.work, scan.most.name);
  };
  size_t scanned = 0;
  const auto scan_next = [&] {
    require_known();
    PrintScan(contract.scans[scanned], absl::StrCat("array", scanned), count,
              checked, out);
    ++scanned;
    count += 2;
  };
  while (std::ranges::any_of(contract.scans | std::views::drop(scanned),
                             tells_work))
    scan_next();
  out.Line("const int64_t work = ", checked(contract.work), ";");
  out.Line("if (work < ", least_work, ") return false;");
  while (scanned < contract.scans.size()) scan_next();
  for (const Definition& definition : contract.definitions) {
    out.Line("symbols[", count++, "] = ", checked(definition.value), ";");
  }
  require_known();

  count = 0;
  const auto pass = [&](const SymInt& offset, const SymInt& bytes,
                        bool written) {
    const std::string name = absl::StrCat("p", count++);
    parameters.push_back((written ? "void* " : "const void* ") + name);
    out.Line("    {pl_at(", name, ", ", checked(offset), "), ", checked(bytes),
             written ? ", true}," : ", false},");
  };
  out.Line("pl_span spans[] = {");
  for (const ContainerId id : sdfg.Inputs()) {
    const Container& input = sdfg[id];
    const bool has_table =
        std::ranges::count(contract.tables, count, &RowTable::input) > 0;
    pass(contract.origins.at(count) * ByteSize(input.dtype),
         has_table ? 0 : input.ByteCount(), input.role == Role::kInOut);
  }
  for (const int64_t bytes : contract.observed_bytes) pass(0, bytes, false);
  out.Line("    {0, 0, false}};");
  for (size_t i = 0; i < scanned; ++i)
    parameters.push_back(absl::StrCat("const void* array", i));
  if (!contract.tables.empty())
    PrintRowCheck(sdfg, contract, count, checked, out);
  if (!contract.tables.empty() || scanned > 0) {
    prelude.Define("pl_rows", [] { return std::string(kInspectionsC); });
  }

  out.Line("int64_t arena = 0;");
  for (const SymInt& end : ArenaEnds(sdfg)) {
    if (end == 0) continue;
    out.Line("arena = ", c::AtomHelper(prelude, Atom::Kind::kMax), "(arena, ",
             checked(end), ");");
  }
  out.Line("if (!ok || !pl_are_apart(spans, ", count, ")) return false;");
  return parameters.empty() ? "void" : absl::StrJoin(parameters, ", ");
}

std::string RoutineRuntime() { return absl::StrCat(kSizesC, kSpansC, "\n"); }

std::string Isolate(std::string_view code, const FileScope& scope,
                    std::string_view data) {
  c::Writer before;
  c::Writer after;
  before.Line("/* Generated by Polyloom, up to the #line directive. */");
  before.Line("#pragma GCC diagnostic push");
  for (const std::string_view warning : kIgnoredWarnings) {
    before.Line("#pragma GCC diagnostic ignored \"-W", warning, "\"");
  }
  std::map<std::string, std::string> macros = StandardNames(scope.is_cpp);
  for (const std::string& name : scope.macros) macros.try_emplace(name);
  for (const auto& [name, definition] : macros) {
    before.Line("#pragma push_macro(\"", name, "\")\n#undef ", name);
    if (!definition.empty()) before.Line("#define ", name, definition);
    after.Line("#undef ", name, "\n#pragma pop_macro(\"", name, "\")");
  }
  after.Line("#pragma GCC diagnostic pop");

  return absl::StrCat(before.text(), data, WithPrefix(code, scope.prefix),
                      after.text());
}

}  // namespace polyloom::library
