#include "codegen/library/execute.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "codegen/c/code.h"
#include "codegen/c/escape.h"
#include "codegen/c/index.h"
#include "codegen/library/signature.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::library {
namespace {

size_t PositionOf(ContainerId id, const std::vector<ContainerId>& ids) {
  return std::ranges::find(ids, id) - ids.begin();
}

size_t PositionOf(const Symbol& symbol, const std::vector<Symbol>& symbols) {
  return std::ranges::find(symbols, symbol.name, &Symbol::name) -
         symbols.begin();
}

bool IsInArena(const Container& container) {
  return container.role == Role::kTemporary || container.role == Role::kFault;
}

c::Code AddressOf(c::Function& execute, const WeightsFile& weights,
                  OffsetPrinter print_arena_offset, ContainerId id) {
  const Sdfg& sdfg = execute.sdfg();
  const Container& container = sdfg[id];
  if (container.role == Role::kConstant) {
    return c::Infix({"pl_this->weights"}, "+",
                    c::Integer(weights.OffsetOf(id)));
  }
  if (IsInArena(container)) {
    CHECK(container.layout.arena_offset.has_value());
    return c::Infix(
        {"pl_this->arena"}, "+",
        print_arena_offset(execute, *container.layout.arena_offset));
  }
  const bool is_output = container.role == Role::kOutput;
  return {absl::StrCat(
      "pl_this->", is_output ? "outputs[" : "inputs[",
      PositionOf(id, is_output ? sdfg.Outputs() : sdfg.Inputs()), "].data")};
}

}  // namespace

absl::Status CheckPlaced(const Sdfg& sdfg, const Node& node) {
  for (const ContainerId id : ContainersOf(node)) {
    const Container& container = sdfg[id];
    if (IsInArena(container) && !container.layout.arena_offset) {
      return Invalid(Name(container.role), " ", container.name,
                     " has no place in the arena");
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> LocationComments(const Node& node) {
  std::vector<std::string> lines;
  ForEachNode(node, [&](const Node& inner) {
    const std::string line = "// " + c::CommentText(inner.location.ToString());
    if (inner.location != SourceLocation() &&
        std::ranges::find(lines, line) == lines.end()) {
      lines.push_back(line);
    }
  });
  return lines;
}

std::string ReportLet(c::Function& execute, const Let& let) {
  const std::vector<Symbol> symbols = SymbolsOfCall(execute.sdfg());
  const size_t position = PositionOf(let.symbol, symbols);
  if (position == symbols.size()) return "";
  return absl::StrCat("pl_this->symbols[", position,
                      "] = ", execute.NameOf(let.symbol), ";");
}

std::string Declarations(c::Function& execute, const WeightsFile& weights) {
  return Declarations(execute, weights,
                      [](c::Function& function, const SymInt& offset) {
                        return c::PrintIndex(function, offset);
                      });
}

std::string Declarations(c::Function& execute, const WeightsFile& weights,
                         OffsetPrinter print_arena_offset) {
  const Sdfg& sdfg = execute.sdfg();
  c::Writer pointers(1);
  for (const ContainerId id : execute.free_containers()) {
    const Role role = sdfg[id].role;
    const bool is_const = role == Role::kInput || role == Role::kConstant;
    const std::string type =
        absl::StrCat(is_const ? "const " : "",
                     execute.prelude().TypeName({sdfg[id].dtype}), "*");
    const c::Code address = AddressOf(execute, weights, print_arena_offset, id);
    pointers.Line(type, " ", execute.NameOf(id), " = ",
                  c::CastTo(type, address), ";");
  }
  c::Writer sizes(1);
  for (const Symbol& symbol : execute.free_symbols()) {
    const size_t position = PositionOf(symbol, sdfg.symbols);
    CHECK_LT(position, sdfg.symbols.size()) << symbol.name;
    sizes.Line("const int64_t ", execute.NameOf(symbol), " = pl_this->symbols[",
               position, "];");
  }
  if (pointers.text().empty()) sizes.Line("(void)pl_this;");
  return sizes.text() + pointers.text();
}

}  // namespace polyloom::library
