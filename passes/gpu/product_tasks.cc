#include "passes/gpu/product_tasks.h"

#include <cstdint>
#include <numeric>
#include <string>
#include <utility>

#include "passes/analysis/bounds.h"
#include "passes/contraction/contraction.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/schedule_block.h"
#include "passes/gpu/terms.h"
#include "sdfg/ops/tasks.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// Blocks go down bands of up to so many tiles, so that those that run together
// share both operands in the L2 cache.
constexpr int64_t kTallestBand = 16;

// Some dimensions as one, of which a task or a step takes `size` points.
struct Cut {
  Cut(const std::string& name, const Dimensions& whole, int64_t size,
      int64_t tallest_band = 1)
      : place(NewDimension(name, size)) {
    const SymInt count = CountOf(whole);
    const SymInt tiles = CeilDiv(count, size);
    in_band =
        NewDimension(name + "_in_band",
                     std::gcd(tiles.AsConstant().value_or(1), tallest_band));
    tile = NewDimension(name + "_tile", FloorDiv(tiles, in_band.end));
    const SymInt index =
        (tile.iterator * in_band.end + in_band.iterator) * size +
        place.iterator;
    point = Unflatten(whole, index);
    if (Mod(count, size) != 0 || count.Bounds().min < 1) {
      exists = Less(index, count);
    }
  }

  Dimension tile;
  Dimension in_band;
  Dimension place;
  Bindings point;
  Predicate exists;
};

// Fails for the tiles on the empty side of a triangle.
Predicate HasResults(const BlockProduct& product, const Bindings& point,
                     const Dimensions& tile) {
  Predicate has_results;
  for (const SymInt& condition :
       product.nest.tasklet.output.predicate.conditions()) {
    const SymInt in_tile = Substitute(condition, point);
    if (!UsesAny(condition, product.depths) && IsQuasiAffine(in_tile, tile)) {
      has_results = has_results && LessEqual(0, UpperBound(in_tile, tile));
    }
  }
  return has_results;
}

}  // namespace

absl::StatusOr<Node> ProductInTiles(Sdfg& sdfg, const BlockProduct& product,
                                    const ProductTile& tile,
                                    const Scalar& start, const Nest& finish) {
  const Cut rows("down", product.rows, tile.rows, kTallestBand);
  const Cut columns("along", product.columns, tile.columns);
  const Cut terms("step", product.depths, tile.depth);
  Bindings point = rows.point;
  point.insert(columns.point.begin(), columns.point.end());
  point.insert(terms.point.begin(), terms.point.end());
  const Dimensions results = {rows.place, columns.place};
  const Predicate exists = rows.exists && columns.exists;

  const auto& [output, term] = product.nest.tasklet;
  const SourceLocation& location = product.nest.location;
  const Memlet sum = {
      AddTemporary(sdfg, output.container, "sum", ExtentsOf(results)),
      {rows.place.iterator, columns.place.iterator}};

  // The rest of the term uses none of the dimensions that are cut.
  const auto staged = [&](const Scalar& factor, const Cut& side) {
    return Restricted(Substitute(factor, point), side.exists && terms.exists);
  };
  const auto& [of_row, of_column] = product.factors;
  const Tasklet update = {
      {sum.container, sum.subscripts,
       terms.exists && Substitute(Conditions(output.predicate,
                                             [&](const SymInt& condition) {
                                               return UsesAny(condition,
                                                              product.depths);
                                             }),
                                  point),
       output.reduction},
      Replaced(Replaced(term, of_row, staged(of_row, rows)), of_column,
               staged(of_column, columns))};
  Node steps =
      NestNode({{rows.place, columns.place, terms.place}, update, location});
  if (terms.tile.end != 1) {
    steps = {Loop{terms.tile.iterator, 0, terms.tile.end, 1, {steps}},
             location};
  }

  Tasklet store = Restricted(Substitute(finish.tasklet, point), exists);
  store.value = Rewrite(store.value, [&](const Scalar& part) {
    const bool is_result = part.op() == ScalarOp::kRead &&
                           part.memlet().container == output.container;
    return is_result ? ReadOf(sdfg, sum) : part;
  });

  ops::Tasks tasks = {
      product.batches,
      {NestNode({results,
                 {sum, Restricted(Substitute(start, point), exists)},
                 location}),
       std::move(steps), NestNode({results, store, finish.location})},
      {sum.container}};
  tasks.dimensions.insert(tasks.dimensions.end(),
                          {rows.tile, columns.tile, rows.in_band});
  ASSIGN_OR_RETURN(Node kernel,
                   ScheduleBlocks(sdfg, std::move(tasks), tile.block));
  Body& body = kernel.As<Map>()->body;
  body = If(HasResults(product, point, results), std::move(body));
  return kernel;
}

}  // namespace polyloom::gpu
