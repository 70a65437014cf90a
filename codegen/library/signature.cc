#include "codegen/library/signature.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/code.h"
#include "codegen/c/escape.h"
#include "codegen/c/index.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/measured_sizes.h"
#include "sdfg/validate/symbol_sources.h"

namespace polyloom::library {
namespace {

const char* Bool(bool value) { return value ? "true" : "false"; }

void AddUnlessConstant(std::vector<SymInt>& list, const SymInt& size) {
  if (!size.AsConstant() && std::ranges::count(list, size) == 0) {
    list.push_back(size);
  }
}

void PrintArguments(const Sdfg& sdfg, c::Writer& out) {
  const MeasuredSizes measured(sdfg);
  std::vector<int64_t> typical;
  c::Writer rows(2);
  for (const ContainerId id : ArgumentsOf(sdfg)) {
    const Container& argument = sdfg[id];
    const Shape most = measured.Most(argument.shape);
    rows.Line("{", c::StringLiteral(argument.name), ", ",
              c::StringLiteral(TypeString(argument.dtype, argument.shape)),
              ", POLYLOOM_", absl::AsciiStrToUpper(Name(argument.dtype)), ", ",
              argument.rank(), ", pl_typical_sizes + ", typical.size(), ", ",
              Bool(argument.role != Role::kInput), ", ",
              Bool(most != argument.shape), ", ",
              Bool(argument.constant.has_value()), "},");
    for (const SymInt& size : most) typical.push_back(Typical(size));
  }
  typical.push_back(0);
  out.Line("static const int64_t pl_typical_sizes[] = {",
           absl::StrJoin(typical, ", "), "};\n");
  out.Line("static const polyloom_argument pl_arguments[] = {\n", rows.text(),
           "    {NULL, NULL, 0, 0, pl_typical_sizes, false, false, false}};\n");
}

absl::Status PrintFaults(const Sdfg& sdfg, c::Writer& out) {
  int64_t count = 0;
  int64_t end = 0;
  out.Line("static const pl_fault pl_faults[] = {");
  for (const ContainerId id : sdfg.Faults()) {
    const std::optional<SymInt>& place = sdfg[id].layout.arena_offset;
    const std::optional<int64_t> offset =
        place ? place->AsConstant() : std::nullopt;
    if (!offset) {
      return Invalid("fault ", sdfg[id].name,
                     " has no fixed place in the arena");
    }
    out.Line("    {", *offset, ", ", c::StringLiteral(sdfg[id].name), "},");
    end = std::max(end, *offset + 1);
    ++count;
  }
  out.Line("    {0, NULL}};\n");
  out.Line("#define PL_FAULTS ", count);
  out.Line("#define PL_FAULT_BYTES ", end, "\n");
  return absl::OkStatus();
}

absl::Status PrintSymbols(const Sdfg& sdfg, c::Writer& out) {
  ASSIGN_OR_RETURN(const std::vector<SymbolSource> sources,
                   FindSymbolSources(sdfg));
  out.Line("static const pl_symbol pl_symbols[] = {");
  for (const Symbol& symbol : sdfg.symbols) {
    std::string origin = "-1, 0, 1, 0";
    for (const SymbolSource& source : sources) {
      if (source.symbol.name != symbol.name) continue;
      origin = absl::StrCat(source.input, ", ", source.axis, ", ", source.scale,
                            ", ", c::Integer(source.offset));
    }
    out.Line("    {", c::StringLiteral(symbol.name), ", ",
             c::Integer(symbol.range.min), ", ", symbol.range.max, ", ",
             symbol.divisor, ", ", origin, "},");
  }
  out.Line("    {NULL, 0, 0, 0, 0, 0, 0, 0}};\n");
  return absl::OkStatus();
}

// The sizes of all arguments, one after the other.
std::vector<SymInt> SizesOf(const Sdfg& sdfg) {
  std::vector<SymInt> sizes;
  for (const ContainerId id : ArgumentsOf(sdfg)) {
    sizes.insert(sizes.end(), sdfg[id].shape.begin(), sdfg[id].shape.end());
  }
  return sizes;
}

void PrintMeasure(const Sdfg& sdfg, c::Prelude& prelude, c::Writer& out) {
  const MeasuredSizes measured(sdfg);
  const auto checked = [&](const SymInt& size) {
    return Checked(sdfg.symbols, prelude, size);
  };
  std::vector<SymInt> non_negative;
  for (const Container& container : sdfg.containers()) {
    for (const SymInt& size : measured.Most(container.shape)) {
      if (size.Bounds().min < 0) AddUnlessConstant(non_negative, size);
    }
    AddUnlessConstant(non_negative, measured.MostBytes(container));
  }

  out.Line("// The most that the arguments' sizes and the arena's can be.");
  out.Open(
      "static bool pl_measure(const int64_t* symbols, int64_t* sizes, "
      "int64_t* arena)");
  out.Line("(void)symbols, (void)sizes;");
  out.Line("bool ok = true;");
  for (int count = 0; const SymInt& size : measured.Most(SizesOf(sdfg))) {
    out.Line("sizes[", count++, "] = ", checked(size), ";");
  }
  for (const SymInt& size : non_negative) {
    out.Line("if (", checked(size), " < 0) ok = false;");
  }
  for (bool is_first = true; const SymInt& end : ArenaEnds(sdfg)) {
    out.Line("*arena = ",
             std::exchange(is_first, false)
                 ? checked(end)
                 : c::Call(c::AtomHelper(prelude, Atom::Kind::kMax),
                           {{"*arena"}, checked(end)}),
             ";");
  }
  out.Line("return ok;");
  out.Close();
}

void PrintSettle(const Sdfg& sdfg, c::Prelude& prelude, c::Writer& out) {
  const MeasuredSizes measured(sdfg);
  const std::vector<Symbol> symbols = SymbolsOfCall(sdfg);
  const std::vector<SymInt> sizes = SizesOf(sdfg);
  out.Line("\n// The sizes that a call has measured.");
  out.Open("static void pl_settle(const int64_t* symbols, int64_t* sizes)");
  out.Line("bool ok = true;");
  out.Line("(void)symbols, (void)sizes, (void)ok;");
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!measured.AreUsedBy(sizes[i])) continue;
    out.Line("sizes[", i, "] = ", Checked(symbols, prelude, Max(sizes[i], 0)),
             ";");
  }
  out.Close();
}

}  // namespace

std::vector<ContainerId> ArgumentsOf(const Sdfg& sdfg) {
  std::vector<ContainerId> arguments = sdfg.Inputs();
  for (const ContainerId id : sdfg.Outputs()) arguments.push_back(id);
  return arguments;
}

std::vector<Symbol> SymbolsOfCall(const Sdfg& sdfg) {
  std::vector<Symbol> symbols = sdfg.symbols;
  for (const SymInt& size : SizesOf(sdfg)) {
    for (const Symbol& symbol : SymbolsOf(size)) {
      if (std::ranges::count(symbols, symbol.name, &Symbol::name) == 0) {
        symbols.push_back(symbol);
      }
    }
  }
  return symbols;
}

std::vector<SymInt> ArenaEnds(const Sdfg& sdfg) {
  const MeasuredSizes measured(sdfg);
  std::vector<SymInt> ends = {0};
  for (const Container& container : sdfg.containers()) {
    if (const std::optional<SymInt>& offset = container.layout.arena_offset) {
      const SymInt end = *offset + measured.MostBytes(container);
      if (end.AsConstant()) ends[0] = Max(ends[0], end);
      AddUnlessConstant(ends, end);
    }
  }
  return ends;
}

c::Code Checked(absl::Span<const Symbol> symbols, c::Prelude& prelude,
                const SymInt& size) {
  std::optional<c::Code> sum;
  if (size.constant_term() != 0) sum = c::Integer(size.constant_term());
  for (const Term& term : size.terms()) {
    std::optional<c::Code> product;
    if (term.coefficient != 1) product = c::Integer(term.coefficient);
    for (const auto& atom : term.factors) {
      const Symbol* symbol =
          std::ranges::find(symbols, atom->symbol.name, &Symbol::name);
      const c::Code factor =
          atom->kind == Atom::Kind::kSymbol
              ? c::Code{absl::StrCat("symbols[", symbol - symbols.begin(), "]")}
              : c::Call(c::AtomHelper(prelude, atom->kind),
                        {Checked(symbols, prelude, atom->lhs),
                         Checked(symbols, prelude, atom->rhs)});
      product =
          product ? c::Call("pl_times", {*product, factor, {"&ok"}}) : factor;
    }
    sum = sum ? c::Call("pl_plus", {*sum, product.value(), {"&ok"}}) : product;
  }
  return sum.value_or(c::Integer(0));
}

absl::StatusOr<std::string> PrintSignature(const Sdfg& sdfg,
                                           c::Prelude& prelude) {
  c::Writer out;
  PrintArguments(sdfg, out);
  RETURN_IF_ERROR(PrintSymbols(sdfg, out));
  RETURN_IF_ERROR(PrintFaults(sdfg, out));
  PrintMeasure(sdfg, prelude, out);
  PrintSettle(sdfg, prelude, out);
  out.Line("\n#define PL_INPUTS ", sdfg.Inputs().size());
  out.Line("#define PL_OUTPUTS ", sdfg.Outputs().size());
  out.Line("#define PL_SYMBOLS ", sdfg.symbols.size());
  out.Line("#define PL_MEASURED ",
           SymbolsOfCall(sdfg).size() - sdfg.symbols.size());
  out.Line("#define PL_SIZES ", SizesOf(sdfg).size());
  return out.text();
}

}  // namespace polyloom::library
