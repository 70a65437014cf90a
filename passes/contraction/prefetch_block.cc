#include "passes/contraction/prefetch_block.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace polyloom {
namespace {

constexpr int64_t kLineBytes = 64;
// With more rows, the first wait for a single block of weights does not count.
constexpr int64_t kRowsThatHideMemory = 512;

constexpr int64_t kBytesAhead = 4096;

LoopPlan Hint(size_t nest, std::vector<Prefetch> hints) {
  LoopPlan leaf = LoopPlan::Run(nest);
  leaf.is_hint = true;
  leaf.kernel = [hints = std::move(hints)](const Bindings& point) {
    Body body;
    for (const auto& [from, ahead] : hints) {
      body.push_back(
          {Prefetch{Substitute(from, point), Substitute(ahead, point)}});
    }
    return body;
  };
  return leaf;
}

}  // namespace

std::vector<LoopPlan> PrefetchNextBlock(const Sdfg& sdfg, size_t nest,
                                        const Memlet& operand, const Axis& rows,
                                        const Axis& columns,
                                        const std::vector<Axis>& terms,
                                        bool is_packed, int64_t terms_in_word) {
  const Container& container = sdfg[operand.container];
  Bindings corner = {{columns.repeat.iterator.name, 0},
                     {columns.place.iterator.name, 0}};
  SymInt step = 0;
  SymInt depth = 1;
  const Axis* blocked = &columns;
  for (const Axis& term : terms) {
    corner[term.tile.iterator.name] = 0;
    corner[term.place.iterator.name] = 0;
    step = step * term.tile.end + term.tile.iterator;
    depth = depth * term.tile.end;
    if (term.sizes.block > 0) blocked = &term;
  }
  const auto stride = [&](const Dimension& dimension) {
    const SymInt offset = container.Offset(operand.subscripts);
    const std::string& name = dimension.iterator.name;
    return Substitute(
        Substitute(offset, {{name, 1}}) - Substitute(offset, {{name, 0}}),
        corner);
  };
  const int64_t width = columns.sizes.tile;
  const int64_t in_word = is_packed ? 1 : terms_in_word;
  const bool is_dot_product = terms.back().sizes.unit > 1;
  const int64_t terms_in_step = terms.back().sizes.unit * in_word;
  const bool is_one_block = blocked->sizes.block == 0;
  // In a single pass the hardware prefetches better by itself.
  const SymInt all_passes = CeilDiv(rows.whole.end, rows.sizes.tile);
  if (!depth.AsConstant() || (is_dot_product && all_passes.Bounds().max < 2) ||
      (is_one_block &&
       (!is_packed || Typical(rows.whole.end) > kRowsThatHideMemory))) {
    return {};
  }

  // A panel is made of runs in memory, which the passes go through together.
  const SymInt between_columns =
      stride(columns.sizes.unit > 1 ? columns.place : columns.repeat);
  const bool lies_along_columns = !is_packed && between_columns == 1;
  const SymInt run = lies_along_columns ? width : depth * terms_in_step;
  const SymInt between_runs = is_packed ? run
                              : lies_along_columns
                                  ? FloorDiv(stride(terms.back().tile), in_word)
                                  : between_columns;
  const SymInt next =
      is_one_block ? depth * width * columns.tile.end : stride(blocked->block);
  const int64_t line = kLineBytes / ByteSize(container.dtype);
  const SymInt passes = Max(Min(all_passes, rows.tile.end), 1);
  SymInt share = CeilDiv(width * terms_in_step, passes);
  if (!share.AsConstant()) share = Min(share, is_dot_product ? 2 * line : line);

  Memlet from = Substitute(operand, corner);
  from.predicate = {};
  std::vector<Prefetch> hints;
  for (int64_t done = 0; done < share.Bounds().max; done += line) {
    const SymInt element = (rows.tile.iterator * depth + step) * share + done;
    hints.push_back({from, next + (between_runs == run
                                       ? element
                                       : FloorDiv(element, run) * between_runs +
                                             Mod(element, run))});
  }
  return {Hint(nest, std::move(hints))};
}

LoopPlan PrefetchAlongPanels(const Sdfg& sdfg, size_t nest,
                             const std::vector<Memlet>& reads,
                             const Axis& columns, int64_t vectors) {
  std::vector<Prefetch> hints;
  for (Memlet read : reads) {
    read.predicate = {};
    const Container& container = sdfg[read.container];
    const auto at = [&](int64_t vector) {
      return Substitute(read, {{columns.repeat.iterator.name, vector},
                               {columns.place.iterator.name, 0}});
    };
    // From the first vector, since a last tile may lack the others.
    const SymInt first = container.Offset(at(0).subscripts);
    const auto offset = [&](int64_t vector) {
      return container.Offset(at(vector).subscripts) - first;
    };
    const int64_t count = CeilQuotient(Typical(columns.repeat.end), vectors);
    SymInt ahead = kBytesAhead / ByteSize(container.dtype);
    // Where a tile has several panels, each goes on in one of the next tile.
    const int64_t panel = offset(vectors).AsConstant().value_or(0);
    if (count > 1 && panel * ByteSize(container.dtype) > kLineBytes) {
      ahead = ahead + FloorDiv(Mod(first, panel) + ahead, panel) *
                          ((count - 1) * panel);
    }
    for (int64_t i = 0; i < count; ++i) {
      hints.push_back({at(0), offset(i * vectors) + ahead});
    }
  }
  return Hint(nest, std::move(hints));
}

}  // namespace polyloom
