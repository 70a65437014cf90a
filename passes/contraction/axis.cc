#include "passes/contraction/axis.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/bounds.h"
#include "passes/append.h"

namespace polyloom {
namespace {

// Keeps these iterators apart from all others.
constexpr char kMark = '+';

Dimension Part(const std::string& name, const SymInt& extent,
               Schedule schedule = Schedule::kSequential) {
  Dimension part = MakeDimension(kMark + name, extent);
  part.schedule = schedule;
  return part;
}

bool IsSinglePoint(const Dimension& dimension) { return dimension.end == 1; }

void Renumber(LoopPlan& plan, size_t position) {
  if (plan.nest) plan.nest = position;
  for (LoopPlan& child : plan.children) Renumber(child, position);
}

}  // namespace

Axis::Axis(const Dimension& whole, const std::string& stem, Sizes given)
    : whole(whole), sizes(given) {
  const SymInt& extent = whole.end;
  if (extent.Bounds().max <= sizes.block) sizes.block = 0;
  const bool has_blocks = sizes.block > 0;
  block = Part(stem + "_block", has_blocks ? CeilDiv(extent, sizes.block) : 1);
  tile = Part(stem, CeilDiv(has_blocks ? sizes.block : extent, sizes.tile));
  repeat = Part(stem + "_step", sizes.tile / sizes.unit, Schedule::kUnrolled);
  place = Part(stem + "_lane", sizes.unit,
               sizes.is_vector ? Schedule::kVector : Schedule::kUnrolled);
  // A narrower vector needs no mask.
  const std::optional<int64_t> known = extent.AsConstant();
  is_padded =
      sizes.unit > 1 &&
      (!known || std::popcount(static_cast<uint64_t>(*known % sizes.unit)) >
                     (sizes.has_whole_units ? 0 : 1));
}

Predicate Axis::Domain() const {
  return is_padded ? Less(Index() - place.iterator, whole.end) : Exists();
}

LoopPlan PlannedNest::AddTo(std::vector<Nest>& nests) const {
  LoopPlan moved = plan;
  Renumber(moved, nests.size());
  nests.push_back(nest);
  return moved;
}

Dimensions Joined(std::initializer_list<Dimensions> parts) {
  Dimensions all;
  for (const Dimensions& part : parts) Append(all, part);
  return all;
}

Predicate ForAll(const Predicate& predicate, const Dimensions& inner) {
  std::vector<SymInt> conditions;
  for (const SymInt& condition : predicate.conditions()) {
    conditions.push_back(LowerBound(condition, inner));
  }
  return Predicate(conditions);
}

Predicate ForAny(const Predicate& predicate, const Dimensions& inner) {
  std::vector<SymInt> conditions;
  for (const SymInt& condition : predicate.conditions()) {
    conditions.push_back(UpperBound(condition, inner));
  }
  return Predicate(conditions);
}

Dimensions Scheduled(Dimensions dimensions, Schedule schedule) {
  for (Dimension& dimension : dimensions) dimension.schedule = schedule;
  return dimensions;
}

Dimensions Plain(Dimensions dimensions) {
  std::erase_if(dimensions, IsSinglePoint);
  return Scheduled(std::move(dimensions), Schedule::kSequential);
}

LoopPlan Around(const Dimensions& dimensions, LoopPlan plan) {
  std::vector<PlannedLoop> loops;
  for (const Dimension& dimension : dimensions) {
    if (IsSinglePoint(dimension)) continue;
    const std::string& name = dimension.iterator.name;
    loops.push_back({name.front() == kMark ? name.substr(1) : "batch",
                     dimension.iterator, dimension.schedule});
  }
  plan.loops.insert(plan.loops.begin(), loops.begin(), loops.end());
  return plan;
}

LoopPlan InOrder(std::vector<LoopPlan> plans) {
  if (plans.size() == 1) return std::move(plans.front());
  return LoopPlan::Sequence(std::move(plans));
}

LoopPlan SetApart(const Predicate& predicate, const LoopPlan& plan) {
  std::vector<LoopPlan> parts = {LoopPlan(plan).Where(predicate)};
  for (const Predicate& rest : Complement(predicate)) {
    parts.push_back(LoopPlan(plan).Where(rest));
  }
  return InOrder(std::move(parts));
}

}  // namespace polyloom
