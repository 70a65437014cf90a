#include "passes/gpu/terms.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {

Dimensions Without(Dimensions all, const Dimensions& some) {
  std::erase_if(all, [&](const Dimension& dimension) {
    return Contains(some, dimension);
  });
  return all;
}

Predicate Conditions(const Predicate& predicate,
                     absl::FunctionRef<bool(const SymInt&)> keep) {
  std::vector<SymInt> kept;
  for (const SymInt& condition : predicate.conditions()) {
    if (keep(condition)) kept.push_back(condition);
  }
  return Predicate(kept);
}

Predicate InBounds(const Sdfg& sdfg, const Memlet& memlet) {
  const Shape& shape = sdfg[memlet.container].shape;
  Predicate inside;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    inside = inside && InRange(memlet.subscripts[axis], 0, shape[axis]);
  }
  return inside;
}

Scalar Restricted(const Scalar& value, const Predicate& predicate) {
  return Rewrite(value, [&](const Scalar& part) {
    if (part.op() != ScalarOp::kRead) return part;
    Memlet read = part.memlet();
    read.predicate = read.predicate && predicate;
    return Scalar::Read(std::move(read), part.dtype());
  });
}

Tasklet Restricted(const Tasklet& tasklet, const Predicate& predicate) {
  Memlet output = tasklet.output;
  output.predicate = output.predicate && predicate;
  return {std::move(output), Restricted(tasklet.value, predicate)};
}

Scalar ReadOf(const Sdfg& sdfg, Memlet write) {
  write.reduction.reset();
  return Scalar::Read(write, sdfg[write.container].dtype);
}

int64_t Distance(const Sdfg& sdfg, const Memlet& memlet,
                 const Dimension& dimension) {
  const SymInt offset = sdfg[memlet.container].Offset(memlet.subscripts);
  Bindings point;
  for (const Symbol& symbol : SymbolsOf(offset)) {
    if (std::ranges::count(sdfg.symbols, symbol) == 0) point[symbol.name] = 0;
  }
  const SymInt first = Substitute(offset, point);
  point[dimension.iterator.name] = 2;
  const int64_t distance = std::abs(Typical(Substitute(offset, point) - first));
  return distance == 0 ? Interval::kNoMax : distance;
}

bool SkipsTerms(const Nest& nest) {
  const Dimensions terms = nest.Reduced();
  return std::ranges::any_of(
      nest.tasklet.output.predicate.conditions(),
      [&](const SymInt& condition) { return UsesAny(condition, terms); });
}

Memlet ResultOf(const Sdfg& sdfg, const Nest& nest) {
  const Dimensions terms = nest.Reduced();
  Memlet result = nest.tasklet.output;
  result.predicate = Conditions(result.predicate, [&](const SymInt& condition) {
    return !UsesAny(condition, terms);
  });
  const bool may_lack_terms =
      SkipsTerms(nest) || CountOf(terms).Bounds().min < 1;
  if (may_lack_terms && !CoversOutput(sdfg, nest)) {
    result.predicate = result.predicate && InBounds(sdfg, result);
  }
  return result;
}

PartialResults SplitTerms(Sdfg& sdfg, Nest& nest, const Dimensions& terms,
                          const SymInt& parts, int64_t step, PartsLie layout) {
  const Memlet result = ResultOf(sdfg, nest);
  const SymInt count = CountOf(terms);
  const SymInt length = CeilDiv(count, parts * step) * step;
  const Dimension part = NewDimension(
      "part", length.AsConstant() ? CeilDiv(count, length) : parts);
  const Dimension term = NewDimension("term", length);
  const SymInt index = part.iterator * length + term.iterator;

  nest.dimensions = nest.Kept();
  SortByStride(sdfg, result, nest.dimensions);
  const Coordinates kept = CoordinatesOf(nest.dimensions);
  nest.dimensions.insert(nest.dimensions.end(), {part, term});
  const Tasklet update = Restricted(
      Substitute(nest.tasklet, Unflatten(terms, index)), Less(index, count));
  nest.tasklet = {result, update.value};
  PartialResults partial =
      SplitReduction(sdfg, nest, kept, {part}, {part.iterator});
  nest.tasklet.output.predicate = update.output.predicate;

  Container& stage = sdfg[nest.tasklet.output.container];
  if (layout == PartsLie::kApart && stage.rank() > 1) {
    std::vector<int> order = stage.Order();
    std::ranges::rotate(order, order.end() - 1);
    stage.layout.order = std::move(order);
  }
  return partial;
}

}  // namespace polyloom::gpu
