#include "passes/contraction/block_kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/contraction/schedule.h"
#include "passes/polyhedral/projection.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// `dimension`, over the values that `conditions` allow.
absl::StatusOr<Dimension> Solve(const Predicate& conditions,
                                const Dimension& dimension) {
  const Symbol& iterator = dimension.iterator;
  std::optional<SymInt> begin;
  std::optional<SymInt> end;
  if (iterator.range.min != Interval::kNoMin) begin = iterator.range.min;
  if (iterator.range.max != Interval::kNoMax) end = iterator.range.max + 1;
  for (const SymInt& condition : conditions.conditions()) {
    const std::optional<int64_t> slope = Coefficient(condition, iterator.name);
    if (!slope) return Unsupported("a block has holes");
    const SymInt rest = condition - iterator * *slope;
    if (*slope > 0) {
      const SymInt bound = CeilDiv(-rest, *slope);
      begin = Max(begin.value_or(bound), bound);
    } else if (*slope < 0) {
      const SymInt bound = FloorDiv(rest, -*slope) + 1;
      end = Min(end.value_or(bound), bound);
    }
  }
  if (!begin || !end) return Unsupported("a block has no bound");
  return Dimension{iterator, *begin, *end};
}

// A block as the box around it, and the faces that cut through that box.
struct BlockShape {
  Predicate is_inhabited;
  Dimensions box;  // Rows, columns and terms.
  Predicate slopes;
};

absl::StatusOr<BlockShape> ShapeOfBlock(const Dimensions& loops,
                                        const Predicate& block) {
  BlockShape shape;
  ASSIGN_OR_RETURN(shape.is_inhabited, Project(loops, block, loops));
  for (const Dimension& loop : loops) {
    Dimensions others = loops;
    std::erase(others, loop);
    ASSIGN_OR_RETURN(const Predicate shadow, Project(loops, block, others));
    ASSIGN_OR_RETURN(shape.box.emplace_back(), Solve(shadow, loop));
  }
  ASSIGN_OR_RETURN(const Predicate points, Project(loops, block, {}));
  for (const SymInt& condition : points.conditions()) {
    int64_t used = 0;
    for (const Dimension& loop : loops) {
      const auto slope = Coefficient(condition, loop.iterator.name);
      if (!slope) return Unsupported("a block has holes");
      used += *slope != 0 ? 1 : 0;
    }
    if (used > 1) shape.slopes = shape.slopes && LessEqual(0, condition);
  }
  return shape;
}

absl::StatusOr<Body> WriteBlock(Sdfg& sdfg, const Contraction& product,
                                const BlockShape& shape, const TaskSizes& sizes,
                                const ScheduleOptions& options,
                                Bindings point) {
  // The bounds get names, which spares isl their cases.
  Body body;
  const auto named = [&](const std::string& name, const SymInt& value,
                         const SymInt& least, int64_t typical) -> SymInt {
    if (value.AsConstant()) return value;
    Let let =
        Let::Of(UnusedName(sdfg, name), least, value, Scalar::Index(value));
    let.symbol.typical =
        std::clamp(typical, let.symbol.range.min, let.symbol.range.max);
    body.push_back({let, product.update.location});
    return let.symbol;
  };
  Dimensions box;
  for (const std::string role : {"row", "column", "term"}) {
    const Dimension& whole = shape.box[box.size()];
    const SymInt begin = Substitute(whole.begin, point);
    SymInt extent = Substitute(whole.end, point) - begin;
    if (role == "column") extent = Min(extent, sizes.columns);
    const int64_t typical =
        role == "term" ? TypicalSpan(whole.iterator, product.update.dimensions)
                       : sizes.columns;
    box.push_back(
        MakeDimension("+in " + role, named(role + "s", extent, 1, typical)));
    point[whole.iterator.name] =
        named("first_" + role, begin, begin, 0) + box.back().iterator;
  }
  Contraction block{{box, Substitute(product.update.tasklet, point),
                     product.update.location, Substitute(shape.slopes, point)},
                    {},
                    {box[0]},
                    box[1],
                    {box[2]}};

  // The plan around has proved that the block reads none of its own results,
  // which their bounds no longer tell. So these get a container of their own.
  const ContainerId output = block.update.tasklet.output.container;
  const ContainerId apart =
      AddTemporary(sdfg, output, "block", sdfg[output].shape);
  sdfg[apart].layout.order = sdfg[output].layout.order;
  block.update.tasklet.output.container = apart;
  ASSIGN_OR_RETURN(Body kernel,
                   ScheduleContraction(sdfg, block, sizes, options));
  Append(body, std::move(kernel));
  Node whole = MapNode({}, std::move(body));
  EditEachMemlet(whole, [&](Memlet& memlet, Access) {
    if (memlet.container == apart) memlet.container = output;
  });
  return Body{{Branch{Scalar::Holds(Substitute(shape.is_inhabited, point)),
                      {std::move(whole)}},
               product.update.location}};
}

}  // namespace

std::optional<Contraction> MatchMatrixProduct(const Sdfg& sdfg,
                                              const Nest& nest,
                                              Dimensions loops) {
  if (loops.size() != 3) return std::nullopt;
  SortByStride(sdfg, nest.tasklet.output, loops);
  std::optional<Contraction> product = ProductAlong(nest, loops, loops.back());
  if (!product || product->rows.size() != 1 || product->terms.size() != 1 ||
      !UsesAny(nest.tasklet.value, product->rows)) {
    return std::nullopt;
  }
  return product;
}

absl::StatusOr<Kernel> BlockKernel(Sdfg& sdfg, const Contraction& product,
                                   Predicate block, const TaskSizes& sizes,
                                   const ScheduleOptions& options) {
  block = block && product.update.guard;
  for (const Dimension& dimension : product.update.dimensions) {
    block =
        block && InRange(dimension.iterator, dimension.begin, dimension.end);
  }
  ASSIGN_OR_RETURN(
      const BlockShape shape,
      ShapeOfBlock({product.rows[0], product.column, product.terms[0]}, block));
  return [=, &sdfg, &options](const Bindings& fixed) {
    return WriteBlock(sdfg, product, shape, sizes, options, fixed);
  };
}

}  // namespace polyloom
