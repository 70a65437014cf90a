#include "codegen/openmp/signature.h"

#include <algorithm>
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
#include "sdfg/validate/symbol_sources.h"

namespace polyloom::openmp {
namespace {

std::vector<ContainerId> ArgumentsOf(const Sdfg& sdfg) {
  std::vector<ContainerId> arguments = sdfg.Inputs();
  for (const ContainerId id : sdfg.Outputs()) arguments.push_back(id);
  return arguments;
}

void PrintArguments(const Sdfg& sdfg, c::Writer& out) {
  out.Line("static const polyloom_argument pl_arguments[] = {");
  for (const ContainerId id : ArgumentsOf(sdfg)) {
    const Container& argument = sdfg[id];
    std::vector<int64_t> typical;
    for (const SymInt& size : argument.shape) typical.push_back(Typical(size));
    out.Line("    {", c::StringLiteral(argument.name), ", ",
             c::StringLiteral(TypeString(argument.dtype, argument.shape)),
             ", POLYLOOM_", absl::AsciiStrToUpper(Name(argument.dtype)), ", ",
             argument.rank(), ", ",
             typical.empty() ? "NULL"
                             : absl::StrCat("(const int64_t[]){",
                                            absl::StrJoin(typical, ", "), "}"),
             ", ", argument.role == Role::kInput ? "false" : "true", "},");
  }
  out.Line("    {0}};\n");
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
  out.Line("    {0}};\n");
  return absl::OkStatus();
}

// Returns the number of sizes.
int64_t PrintMeasure(const Sdfg& sdfg, c::Prelude& prelude, c::Writer& out) {
  // The arena's size is the greatest of `ends`.
  std::vector<SymInt> ends = {0};
  std::vector<SymInt> non_negative;
  const auto add = [](std::vector<SymInt>& list, const SymInt& size) {
    if (!size.AsConstant() && std::ranges::count(list, size) == 0) {
      list.push_back(size);
    }
  };
  for (const Container& container : sdfg.containers()) {
    for (const SymInt& size : container.shape) {
      if (size.Bounds().min < 0) add(non_negative, size);
    }
    add(non_negative, container.ByteCount());

    if (const std::optional<SymInt>& offset = container.layout.arena_offset) {
      const SymInt end = *offset + container.ByteCount();
      if (end.AsConstant()) ends[0] = Max(ends[0], end);
      add(ends, end);
    }
  }

  out.Line(
      "// The shapes of all arguments, one after the other, and the arena's "
      "size.");
  out.Open(
      "static bool pl_measure(const int64_t* symbols, int64_t* sizes, "
      "int64_t* arena)");
  out.Line("(void)symbols, (void)sizes;");
  out.Line("bool ok = true;");
  int64_t count = 0;
  for (const ContainerId id : ArgumentsOf(sdfg)) {
    for (const SymInt& size : sdfg[id].shape) {
      out.Line("sizes[", count++, "] = ", Checked(sdfg, prelude, size), ";");
    }
  }
  for (const SymInt& size : non_negative) {
    out.Line("if (", Checked(sdfg, prelude, size), " < 0) ok = false;");
  }
  for (bool is_first = true; const SymInt& end : ends) {
    const c::Code size = Checked(sdfg, prelude, end);
    out.Line("*arena = ",
             std::exchange(is_first, false)
                 ? size
                 : c::Call(c::AtomHelper(prelude, Atom::Kind::kMax),
                           {{"*arena"}, size}),
             ";");
  }
  out.Line("return ok;");
  out.Close();
  return count;
}

}  // namespace

c::Code Checked(const Sdfg& sdfg, c::Prelude& prelude, const SymInt& size) {
  std::optional<c::Code> sum;
  if (size.constant_term() != 0) sum = c::Integer(size.constant_term());
  for (const Term& term : size.terms()) {
    std::optional<c::Code> product;
    if (term.coefficient != 1) product = c::Integer(term.coefficient);
    for (const auto& atom : term.factors) {
      const auto symbol =
          std::ranges::find(sdfg.symbols, atom->symbol.name, &Symbol::name);
      const c::Code factor =
          atom->kind == Atom::Kind::kSymbol
              ? c::Code{absl::StrCat("symbols[", symbol - sdfg.symbols.begin(),
                                     "]")}
              : c::Call(c::AtomHelper(prelude, atom->kind),
                        {Checked(sdfg, prelude, atom->lhs),
                         Checked(sdfg, prelude, atom->rhs)});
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
  const int64_t sizes = PrintMeasure(sdfg, prelude, out);
  out.Line("\n#define PL_INPUTS ", sdfg.Inputs().size());
  out.Line("#define PL_OUTPUTS ", sdfg.Outputs().size());
  out.Line("#define PL_SYMBOLS ", sdfg.symbols.size());
  out.Line("#define PL_SIZES ", sizes);
  return out.text();
}

}  // namespace polyloom::openmp
