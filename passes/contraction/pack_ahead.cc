#include "passes/contraction/pack_ahead.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/append.h"
#include "passes/contraction/axis.h"
#include "passes/contraction/pack.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/transforms/reindex.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<Body> PackAhead(Sdfg& sdfg, Contraction& contraction,
                               const Tiling& tiling, Schedule threads,
                               std::vector<ContainerId>& packed) {
  Nest& update = contraction.update;
  const Symbol& column = contraction.column.iterator;
  const int64_t lanes = tiling.tile.instruction.n;
  // What is read just once has a panel for each vector: memory serves several
  // streams faster than one.
  const bool is_one_pass =
      contraction.is_product &&
      Product(ExtentsOf(contraction.rows)).Bounds().max < 2 * tiling.tile.rows;
  const int64_t width = is_one_pass ? lanes : tiling.tile.columns();
  const Axis side(contraction.column, "column",
                  {0, width, lanes, true, tiling.tile.instruction.is_matrix()});

  Body body;
  for (const Scalar& operand : contraction.FindOperands().of_column) {
    const bool is_constant =
        IsConstant(sdfg, operand) && !UsesAny(operand, contraction.rows);
    if (contraction.is_product
            ? tiling.columns != Packing::kAhead || !contraction.CanPack(operand)
            : !is_constant) {
      continue;
    }
    PackRequest request{.value = operand,
                        .outer = contraction.batches,
                        .side = side,
                        .location = update.location};
    std::erase_if(request.outer, [&](const Dimension& batch) {
      return !UsesAny(operand, {batch});
    });
    request.outer.push_back(side.tile);
    Bindings to_axes = {{column.name, side.Index()}};
    Bindings back = {
        {side.tile.iterator.name, FloorDiv(column, width)},
        {side.repeat.iterator.name, FloorDiv(Mod(column, width), lanes)},
        {side.place.iterator.name, Mod(column, lanes)}};
    for (const Dimension& term : contraction.terms) {
      if (!UsesAny(operand, {term})) continue;
      const Axis axis(term, absl::StrCat("k", request.terms.size()), {});
      to_axes[term.iterator.name] = axis.Index();
      back[axis.tile.iterator.name] = term.iterator;
      request.terms.push_back(axis);
    }
    request.value = Substitute(operand, to_axes);
    if (!is_constant)
      request.full_words = Substitute(contraction.full_words, to_axes);
    const auto [copy, read] = PackOperand(sdfg, request, lanes);
    update.tasklet.value =
        Replaced(update.tasklet.value, operand, Substitute(read, back));
    packed.push_back(read.memlet().container);
    if (is_constant) {
      // A constant has all its elements, so the padding is written too.
      body.push_back(ToNode(
          sdfg, {copy.nest.dimensions, copy.nest.tasklet, copy.nest.location}));
      continue;
    }
    ASSIGN_OR_RETURN(
        Body kernel,
        ApplyPlan(sdfg, {copy.nest},
                  Around(Scheduled(request.outer, threads), copy.plan), {},
                  FloatMode::kStrict));
    Append(body, std::move(kernel));
  }
  if (contraction.is_product && !tiling.BlocksTerms() &&
      contraction.full_words.always()) {
    CoalesceContiguous(sdfg, update, contraction.terms);
  }
  return body;
}

}  // namespace polyloom
