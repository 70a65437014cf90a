#include "passes/gpu/band.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/options.h"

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

// The terms of `value` that use none of `symbols`.
SymInt FreeOf(const SymInt& value, const std::vector<std::string>& symbols) {
  SymInt free;
  for (const Term& term : value.terms()) {
    const SymInt product = ProductOf(term);
    const auto is_used = [&](const std::string& name) {
      return Uses(product, name);
    };
    if (std::ranges::none_of(symbols, is_used)) {
      free = free + product * term.coefficient;
    }
  }
  return free;
}

// Whether all subscripts on `axis` are c*iterator + fixed + rest, with the same
// c and fixed part, and rests that together span fewer than c values.
bool Tells(absl::Span<const Memlet> accesses, size_t axis,
           const Symbol& iterator, const std::vector<std::string>& varying) {
  const SymInt& first = accesses.front().subscripts[axis];
  const int64_t step = Coefficient(first, iterator.name).value_or(0);
  const SymInt common = FreeOf(first, varying) + iterator * step;
  Interval span = (first - common).Bounds();
  for (const Memlet& access : accesses) {
    const SymInt rest = access.subscripts[axis] - common;
    if (Uses(rest, iterator.name) || !rest.Bounds().bounded()) return false;
    span = {std::min(span.min, rest.Bounds().min),
            std::max(span.max, rest.Bounds().max)};
  }
  return (SymInt(span.max) - span.min).Bounds().max < std::abs(step);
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

Dimensions Separating(absl::Span<const Memlet> accesses,
                      const Dimensions& candidates,
                      std::vector<std::string> varying) {
  // An iterator that is known counts as fixed, and may give others away.
  const auto is_told = [&](const Dimension& dimension) {
    for (size_t axis = 0; axis < accesses.front().subscripts.size(); ++axis) {
      if (Tells(accesses, axis, dimension.iterator, varying)) {
        std::erase(varying, dimension.iterator.name);
        return true;
      }
    }
    return false;
  };
  Dimensions unknown = candidates;
  for (bool learned = true; learned;) {
    learned = std::erase_if(unknown, is_told) > 0;
  }
  Dimensions known = candidates;
  std::erase_if(known, [&](const Dimension& dimension) {
    return Contains(unknown, dimension);
  });
  return known;
}

bool HasDistinctResults(const Nest& nest) {
  if (!nest.IsReduction()) return true;
  std::vector<std::string> iterators;
  for (const Dimension& dimension : nest.dimensions) {
    iterators.push_back(dimension.iterator.name);
  }
  const Dimensions kept = nest.Kept();
  return Separating({nest.tasklet.output}, kept, iterators) == kept;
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
