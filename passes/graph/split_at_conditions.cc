#include "passes/graph/split_at_conditions.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/graph/inline_producers.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Each part is a kernel, with its code and its barrier.
constexpr size_t kMostParts = 16;
constexpr int64_t kLeastPoints = 4096;

// The value of the iterator from which on `condition` >= 0 has the other
// answer, whatever the other symbols are.
std::optional<int64_t> TurningPoint(SymInt condition, const Symbol& iterator) {
  int64_t slope = Coefficient(condition, iterator.name).value_or(0);
  if (slope < 0) {
    condition = -condition - 1;
    slope = -slope;
  }
  const SymInt rest = condition - slope * SymInt(iterator);
  if (slope == 0) return std::nullopt;
  const Interval points = CeilDiv(-rest, slope).Bounds();
  return points.min == points.max ? std::optional(points.min) : std::nullopt;
}

// Where the parts end, if they decide all the conditions of the nest.
std::set<int64_t> EndsOfParts(const Nest& nest, const Dimension& dimension) {
  const std::optional<int64_t> extent = dimension.end.AsConstant();
  if (!extent) return {};
  std::set<int64_t> ends = {*extent};
  for (const Scalar& node : PostOrder(nest.tasklet.value)) {
    if (node.op() != ScalarOp::kHolds) continue;
    for (const SymInt& condition : node.predicate().conditions()) {
      const auto point = TurningPoint(condition, dimension.iterator);
      if (!point || *point <= 0 || *point >= *extent) return {};
      ends.insert(*point);
    }
  }
  return ends;
}

Nest Part(Nest nest, const Dimension& whole, int64_t begin, int64_t end) {
  const Dimension part = MakeDimension(whole.iterator.name, end - begin);
  nest.tasklet =
      Substitute(nest.tasklet, {{whole.iterator.name, begin + part.iterator}});
  std::ranges::replace(nest.dimensions, whole, part);
  return nest;
}

// Empty if the nest stays whole.
Body Parts(const Sdfg& sdfg, const Nest& nest) {
  if (nest.IsReduction() || TypicalCount(nest.dimensions) < kLeastPoints) {
    return {};
  }
  Body parts;
  for (const Dimension& dimension : nest.dimensions) {
    const std::set<int64_t> ends = EndsOfParts(nest, dimension);
    if (ends.size() < 2 || ends.size() > kMostParts) continue;
    for (int64_t begin = 0; const int64_t end : ends) {
      parts.push_back(
          ToNode(sdfg, Part(nest, dimension, std::exchange(begin, end), end)));
    }
    break;
  }
  return parts;
}

}  // namespace

void SplitAtConditions(Sdfg& sdfg) {
  BodyEdits edits(sdfg);
  bool has_split = false;
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    const std::optional<Nest> nest = AsNest(sdfg.body[position]);
    Body parts = nest ? Parts(sdfg, *nest) : Body();
    if (parts.empty()) continue;
    edits.Replace(position, std::move(parts));
    has_split = true;
  }
  if (!has_split) return;
  std::move(edits).Apply();
  InlineProducers(sdfg);
}

}  // namespace polyloom
