#include "codegen/library/call_checks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/escape.h"
#include "codegen/c/index.h"
#include "codegen/library/inspections_c.h"
#include "codegen/library/signature.h"
#include "codegen/library/sizes_c.h"
#include "codegen/library/spans_c.h"

namespace polyloom::library {
namespace {

class CheckPrinter {
 public:
  CheckPrinter(const Sdfg& sdfg, const CallContract& contract,
               c::Prelude& prelude, c::Writer& out)
      : sdfg_(sdfg), contract_(contract), prelude_(prelude), out_(out) {}

  std::string Print(int64_t least_work) && {
    out_.Line("int64_t symbols[", sdfg_.symbols.size() + 1, "];");
    out_.Line("bool ok = true;");
    PrintArguments();
    // A short call pays for no more scans than it takes to know that it is
    // short.
    const auto tells_work = [&](const Scan& scan) {
      return Uses(contract_.work, scan.least.name) ||
             Uses(contract_.work, scan.most.name);
    };
    while (std::ranges::any_of(contract_.scans | std::views::drop(scans_),
                               tells_work)) {
      PrintNextScan();
    }
    out_.Line("const int64_t work = ", Size(contract_.work), ";");
    out_.Line("if (work < ", least_work, ") return false;");
    while (scans_ < contract_.scans.size()) PrintNextScan();
    for (const Definition& definition : contract_.definitions) {
      out_.Line("symbols[", symbols_++, "] = ", Size(definition.value), ";");
    }
    PrintKnownRequirements();

    PrintSpans();
    for (size_t i = 0; i < scans_; ++i) {
      parameters_.push_back(absl::StrCat("const void* array", i));
    }
    if (!contract_.tables.empty()) PrintRowCheck();
    if (!contract_.tables.empty() || scans_ > 0) {
      prelude_.Define("pl_rows", [] { return std::string(kInspectionsC); });
    }
    PrintArenaSize();
    out_.Line("if (!ok || !pl_are_apart(spans, ", spans_, ")) return false;");
    return parameters_.empty() ? "void" : absl::StrJoin(parameters_, ", ");
  }

 private:
  c::Code Size(const SymInt& size) {
    return Checked(sdfg_.symbols, prelude_, size);
  }

  void PrintRangeCheck(const std::string& value, const Symbol& symbol) {
    out_.Line("if (", value, " < ", symbol.range.min, " || ", value, " > ",
              symbol.range.max, ") return false;  // ",
              c::CommentText(symbol.name));
  }

  void PrintArguments() {
    for (const Symbol& symbol : contract_.arguments) {
      const std::string name = absl::StrCat("s", symbols_);
      parameters_.push_back("int64_t " + name);
      PrintRangeCheck(name, symbol);
      out_.Line("symbols[", symbols_++, "] = ", name, ";");
    }
  }

  // Those whose symbols all have their values by now.
  void PrintKnownRequirements() {
    std::erase_if(requirements_, [&](const SymInt& requirement) {
      const auto is_used = [&](const Symbol& symbol) {
        return Uses(requirement, symbol.name);
      };
      if (std::ranges::any_of(sdfg_.symbols | std::views::drop(symbols_),
                              is_used)) {
        return false;
      }
      out_.Line("if (", Size(requirement), " < 0) return false;");
      return true;
    });
  }

  void PrintNextScan() {
    // They show that its elements exist.
    PrintKnownRequirements();
    const Scan& scan = contract_.scans[scans_];
    const bool is_of_values = scan.kind != Scan::Kind::kLengths;
    out_.Open();
    out_.Line("const int64_t first = ", Size(scan.first),
              ", last = ", Size(scan.last), ";");
    out_.Line("if (!ok || !pl_scan_",
              is_of_values ? Name(scan.dtype) : "lengths", "(array", scans_++,
              ", first, last, ", scan.step, ", ",
              !is_of_values                      ? ""
              : scan.kind == Scan::Kind::kValues ? "false, "
                                                 : "true, ",
              "symbols + ", symbols_, ")) return false;");
    out_.Close();
    for (const Symbol& symbol : {scan.least, scan.most}) {
      PrintRangeCheck(absl::StrCat("symbols[", symbols_++, "]"), symbol);
    }
  }

  void PrintSpans() {
    const auto pass = [&](const SymInt& offset, const SymInt& bytes,
                          bool written) {
      const std::string name = absl::StrCat("p", spans_++);
      parameters_.push_back((written ? "void* " : "const void* ") + name);
      out_.Line("    {pl_at(", name, ", ", Size(offset), "), ", Size(bytes),
                written ? ", true}," : ", false},");
    };
    out_.Line("pl_span spans[] = {");
    for (const ContainerId id : sdfg_.Inputs()) {
      const Container& input = sdfg_[id];
      const bool has_table =
          std::ranges::count(contract_.tables, spans_, &RowTable::input) > 0;
      pass(contract_.origins.at(spans_) * ByteSize(input.dtype),
           has_table ? 0 : input.ByteCount(), input.role == Role::kInOut);
    }
    for (const int64_t bytes : contract_.observed_bytes) pass(0, bytes, false);
    out_.Line("    {0, 0, false}};");
  }

  void PrintRowCheck() {
    for (const RowTable& table : contract_.tables) {
      out_.Line("const pl_row_box boxes", table.input, "[] = {");
      for (const auto& [least, most, plane_stride] : table.boxes) {
        const bool has_planes = least.size() > 1;
        out_.Line("    {{", Size(has_planes ? least[0] : 0), ", ",
                  Size(has_planes ? most[0] : 0), "}, {", Size(least.back()),
                  ", ", Size(most.back()), "}, ", plane_stride, "},");
      }
      out_.Line("    {{0, 0}, {0, -1}, 1}};");
    }
    out_.Line("pl_rows rows[", contract_.tables.size() + spans_, "] = {");
    for (const auto& [position, steps, boxes, first_column] :
         contract_.tables) {
      const Container& input = sdfg_[sdfg_.Inputs()[position]];
      const int64_t size = ByteSize(input.dtype);
      out_.Line("    {p", position, ", ", steps.size() > 1 ? steps[0] : 0, ", ",
                steps.back(), ", ", Size(first_column * size), ", ",
                Size((input.shape.back() - first_column) * size), ", ",
                input.role == Role::kInOut ? "true" : "false", ", boxes",
                position, ", ", boxes.size(), "},");
    }
    out_.Line("};");
    out_.Line("if (!ok || !pl_rows_are_apart(rows, ", contract_.tables.size(),
              ", spans, ", spans_, ")) return false;");
  }

  void PrintArenaSize() {
    out_.Line("int64_t arena = 0;");
    for (const SymInt& end : ArenaEnds(sdfg_)) {
      if (end == 0) continue;
      out_.Line("arena = ", c::AtomHelper(prelude_, Atom::Kind::kMax),
                "(arena, ", Size(end), ");");
    }
  }

  const Sdfg& sdfg_;
  const CallContract& contract_;
  c::Prelude& prelude_;
  c::Writer& out_;
  std::vector<SymInt> requirements_ =
      contract_.requirements;  // Still to print.
  std::vector<std::string> parameters_;
  // How many of each have been printed.
  size_t symbols_ = 0;
  size_t scans_ = 0;
  size_t spans_ = 0;
};

}  // namespace

std::string PrintChecks(const Sdfg& sdfg, const CallContract& contract,
                        int64_t least_work, c::Prelude& prelude,
                        c::Writer& out) {
  return CheckPrinter(sdfg, contract, prelude, out).Print(least_work);
}

std::string RoutineRuntime() { return absl::StrCat(kSizesC, kSpansC, "\n"); }

}  // namespace polyloom::library
