#include "passes/gpu/band.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/options.h"
#include "passes/gpu/terms.h"
#include "passes/gpu/touches.h"

namespace polyloom::gpu {
namespace {

// Nothing unless `condition` is a conjunction of tests of symbols.
std::optional<Predicate> AsPredicate(const Scalar& condition) {
  if (condition.op() == ScalarOp::kHolds) return condition.predicate();
  if (condition.op() != ScalarOp::kAnd) return std::nullopt;
  const std::optional<Predicate> a = AsPredicate(condition.operands()[0]);
  const std::optional<Predicate> b = AsPredicate(condition.operands()[1]);
  return a && b ? std::optional(*a && *b) : std::nullopt;
}

}  // namespace

Band BandOf(Node node) {
  Band band{.body = {std::move(node)}};
  while (band.body.size() == 1 && band.locals.empty()) {
    Node& only = band.body.front();
    Body inner;
    if (Map* map = only.As<Map>()) {
      band.dimensions.insert(band.dimensions.end(), map->dimensions.begin(),
                             map->dimensions.end());
      band.locals = map->locals;
      inner = std::move(map->body);
    } else {
      Branch* branch = only.As<Branch>();
      if (branch == nullptr || !branch->else_body.empty()) break;
      const std::optional<Predicate> test = AsPredicate(branch->condition);
      if (!test) break;
      band.guard = band.guard && *test;
      inner = std::move(branch->then_body);
    }
    band.body = std::move(inner);
  }
  return band;
}

bool HasBox(const Dimensions& all, const Dimension& dimension) {
  const auto is_affine = [&](const Dimension& each) {
    return IsQuasiAffine(each.begin, all) && IsQuasiAffine(each.end, all);
  };
  return (!UsesAny(dimension.begin, all) && !UsesAny(dimension.end, all)) ||
         std::all_of(all.begin(), std::ranges::find(all, dimension) + 1,
                     is_affine);
}

Box BoxAround(const Dimensions& all, const Dimensions& chosen) {
  Box box;
  for (const Dimension& dimension : chosen) {
    const SymInt first = LowerBound(dimension.begin, all);
    const SymInt end = UpperBound(dimension.end, all);
    box.dimensions.push_back(
        NewDimension(dimension.iterator.name + "'", Max(end - first, 0)));
    box.iterators[dimension.iterator.name] =
        first + box.dimensions.back().iterator;
  }
  for (const Dimension& dimension : chosen) {
    const SymInt& value = box.iterators[dimension.iterator.name];
    if (UsesAny(dimension.begin, all)) {
      box.guard = box.guard &&
                  LessEqual(Substitute(dimension.begin, box.iterators), value);
    }
    if (UsesAny(dimension.end, all)) {
      box.guard =
          box.guard && Less(value, Substitute(dimension.end, box.iterators));
    }
  }
  return box;
}

bool HasDistinctResults(const Nest& nest) {
  if (!nest.IsReduction()) return true;
  // A kernel may merge into a result that the predicate leaves no terms.
  Memlet result = nest.tasklet.output;
  result.predicate = {};
  const Touch write = TouchOf(nest.dimensions, result, Access::kWrite);
  Solver solver;
  return std::ranges::none_of(nest.Kept(), [&](const Dimension& dimension) {
    return MayMeetAcross(solver, write, write, IteratorsOf(nest.dimensions),
                         dimension.iterator);
  });
}

bool MayReadResults(const Sdfg& sdfg, const Nest& nest) {
  Touch write = TouchOf(nest.dimensions, ResultOf(sdfg, nest), Access::kWrite);
  for (const Dimension& each : nest.dimensions) write.Forget(each.iterator);
  Solver solver;
  return std::ranges::any_of(nest.Reads(), [&](const Memlet& read) {
    return MayMeet(solver, write,
                   TouchOf(nest.dimensions, read, Access::kRead));
  });
}

void SortForThreads(const Sdfg& sdfg, const Tasklet& tasklet,
                    Dimensions& dimensions) {
  SortByStride(sdfg, tasklet.output, dimensions);
  const std::optional<Dimension> along = ChooseVectorDimension(
      sdfg, {dimensions, tasklet}, kWarpAsVector, /*can_pack=*/false);
  if (!along) return;
  std::erase(dimensions, *along);
  dimensions.push_back(*along);
}

}  // namespace polyloom::gpu
