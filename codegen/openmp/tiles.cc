#include "codegen/openmp/tiles.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "codegen/c/index.h"
#include "codegen/c/statement.h"
#include "codegen/openmp/tiles_c.h"
#include "sdfg/traverse.h"

namespace polyloom::openmp {
namespace {

constexpr int64_t kSide = 16;
constexpr int64_t kWordBytes = 4;

enum Operand : uint8_t { kSums, kRows, kColumns };
// Each operand has the registers from here to the next.
constexpr std::array<size_t, 4> kFirstRegister = {0, 4, 6, 8};

// 16 lines of 16 words.
struct Tile {
  ContainerId container;
  SymInt first;
  SymInt stride;

  bool operator==(const Tile&) const = default;
};

struct TileProduct {
  std::string_view instruction;
  std::vector<Dimension> loops;
  std::array<std::vector<Tile>, 3> tiles;
  std::vector<std::array<size_t, 3>> steps;  // The registers of each operand.
};

std::optional<Tile> TileOf(const Sdfg& sdfg, const Memlet& memlet,
                           const Dimension& down, const Dimension& across,
                           const Dimension& unused) {
  const SymInt offset = sdfg[memlet.container].Offset(memlet.subscripts);
  const std::optional<int64_t> stride = Coefficient(offset, down.iterator.name);
  if (!memlet.predicate.always() || !stride ||
      Coefficient(offset, across.iterator.name) != 1 ||
      Uses(offset, unused.iterator.name)) {
    return std::nullopt;
  }
  return Tile{
      memlet.container,
      Substitute(offset, {{down.iterator.name, 0}, {across.iterator.name, 0}}),
      *stride};
}

bool IsDotOfReads(const Tasklet& update) {
  const Scalar& term = update.value;
  return update.output.reduction == Combiner::kAdd &&
         (term.op() == ScalarOp::kDotHalves ||
          term.op() == ScalarOp::kDotMixedBytes) &&
         std::ranges::count(term.operands(), ScalarOp::kRead, &Scalar::op) == 2;
}

// Appends the instruction for `update` over the dimensions `square`.
bool AddStep(const Sdfg& sdfg, const Tasklet& update,
             absl::Span<const Dimension> square, TileProduct& product) {
  const Dimension& row = square[0];
  const Dimension& term = square[1];
  const Dimension& lane = square[2];
  const auto factors = update.value.operands();
  const auto of_rows = [&](const Scalar& factor) {
    return TileOf(sdfg, factor.memlet(), row, term, lane);
  };
  const bool are_rows_first = of_rows(factors[0]).has_value();
  const std::array<std::optional<Tile>, 3> tiles = {
      TileOf(sdfg, update.output, row, lane, term),
      of_rows(factors[are_rows_first ? 0 : 1]),
      TileOf(sdfg, factors[are_rows_first ? 1 : 0].memlet(), term, lane, row)};
  product.instruction = update.value.op() == ScalarOp::kDotHalves ? "tdpbf16ps"
                        : are_rows_first                          ? "tdpbusd"
                                                                  : "tdpbsud";
  std::array<size_t, 3>& registers = product.steps.emplace_back();
  for (const Operand operand : {kSums, kRows, kColumns}) {
    if (!tiles[operand]) return false;
    std::vector<Tile>& held = product.tiles[operand];
    const auto position = static_cast<size_t>(
        std::ranges::find(held, *tiles[operand]) - held.begin());
    if (position == held.size()) held.push_back(*tiles[operand]);
    registers[operand] = kFirstRegister[operand] + position;
    if (registers[operand] >= kFirstRegister[operand + 1]) return false;
  }
  return std::ranges::none_of(product.loops, [&](const Dimension& loop) {
    return Uses(tiles[kSums]->first, loop.iterator.name);
  });
}

std::optional<TileProduct> Match(const Sdfg& sdfg, const Node& node) {
  const Map* map = node.As<Map>();
  if (map == nullptr || map->dimensions.size() < 3 || map->body.size() != 1) {
    return std::nullopt;
  }
  const absl::Span<const Dimension> all = map->dimensions;
  const auto is_side = [](const Dimension& x) {
    return x.schedule == Schedule::kMatrix && x.begin == 0 && x.end == kSide;
  };
  const auto* update = map->body.front().As<Tasklet>();
  if (!std::ranges::all_of(all.last(3), is_side) || update == nullptr ||
      !IsDotOfReads(*update) || !map->locals.empty()) {
    return std::nullopt;
  }
  TileProduct product;
  std::vector<Tasklet> repeats = {*update};
  for (const Dimension& dimension : all.first(all.size() - 3)) {
    if (dimension.schedule != Schedule::kUnrolled) {
      product.loops.push_back(dimension);
      continue;
    }
    if (dimension.begin != 0 || dimension.end != 2 || repeats.size() > 2) {
      return std::nullopt;
    }
    for (const Tasklet& repeat : std::exchange(repeats, {})) {
      for (const int64_t i : {0, 1}) {
        repeats.push_back(Substitute(repeat, {{dimension.iterator.name, i}}));
      }
    }
  }
  for (const Tasklet& repeat : repeats) {
    if (!AddStep(sdfg, repeat, all.last(3), product)) return std::nullopt;
  }
  return product;
}

Node InVectors(Node node) {
  std::vector<Dimension>& dimensions = node.As<Map>()->dimensions;
  for (Dimension& dimension : dimensions) {
    dimension.schedule = Schedule::kSequential;
  }
  std::swap(dimensions.end()[-3], dimensions.end()[-2]);
  dimensions.back().schedule = Schedule::kVector;
  return node;
}

}  // namespace

bool MultipliesTiles(const Sdfg& sdfg, const Node& node) {
  return Match(sdfg, node).has_value();
}

void OpenTiles(c::Function& function) {
  function.prelude().Define("pl_open_tiles",
                            [] { return absl::StrCat(kTilesC, "\n"); });
  function.out().Line("const bool pl_has_tiles = pl_open_tiles();");
}

void CloseTiles(c::Function& function) {
  function.out().Line("if (pl_has_tiles) PL_CLOSE_TILES();");
}

void PrintTileProduct(c::Function& function, const Node& node,
                      const Bindings& bindings,
                      absl::FunctionRef<void(const Node&)> print) {
  const TileProduct product = Match(function.sdfg(), node).value();
  c::Writer& out = function.out();
  const auto move = [&](std::string_view macro, Operand operand) {
    size_t number = kFirstRegister[operand];
    for (const auto& [container, first, stride] : product.tiles[operand]) {
      out.Line(macro, "(", number++, ", &", function.NameOf(container), "[",
               c::PrintIndex(function, Substitute(first, bindings)), "], ",
               c::PrintIndex(function, stride * kWordBytes), ");");
    }
  };
  out.Open("if (pl_has_tiles)");
  move("PL_LOAD_TILE", kSums);
  for (const Dimension& loop : product.loops) {
    c::OpenLoop(function, {loop.iterator, Substitute(loop.begin, bindings),
                           Substitute(loop.end, bindings)});
  }
  move("PL_LOAD_TILE", kRows);
  move("PL_LOAD_TILE", kColumns);
  for (const auto& [sums, rows, columns] : product.steps) {
    out.Line("PL_MULTIPLY_TILES(", product.instruction, ", ", sums, ", ", rows,
             ", ", columns, ");");
  }
  for (size_t i = 0; i < product.loops.size(); ++i) out.Close();
  move("PL_STORE_TILE", kSums);
  out.Else();
  print(InVectors(node));
  out.Close();
}

}  // namespace polyloom::openmp
