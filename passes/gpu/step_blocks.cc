#include "passes/gpu/step_blocks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/gpu/terms.h"
#include "passes/loops/loop_cost.h"
#include "passes/polyhedral/projection.h"

namespace polyloom::gpu {
namespace {

// With fewer, little of the work lies beyond a block.
constexpr int64_t kFewestBlocks = 3;

Predicate InBlock(const Dimension& step, const Dimension& dimension) {
  return Less(dimension.iterator,
              (FloorDiv(step.iterator, kStepsOfABlock) + 1) * kStepsOfABlock);
}

// Those of `free` that never fall behind `step`.
Dimensions Ahead(const Nest& nest, const Dimensions& free,
                 const Dimension& step) {
  Dimensions ahead = Without(free, {step});
  std::erase_if(ahead, [&](const Dimension& dimension) {
    const auto behind = Project(
        nest.dimensions, nest.guard && Less(dimension.iterator, step.iterator),
        nest.dimensions);
    return !behind.ok() || !behind->never();
  });
  return ahead;
}

// Each of `ahead` lies in the block or beyond it.
std::vector<Predicate> Parts(const Dimension& step, const Dimensions& ahead) {
  std::vector<Predicate> parts = {{}};
  for (const Dimension& dimension : ahead) {
    const Predicate inside = InBlock(step, dimension);
    for (const Predicate& part : std::exchange(parts, {})) {
      parts.push_back(part && inside);
      for (const Predicate& beyond : Complement(inside)) {
        parts.push_back(part && beyond);
      }
    }
  }
  return parts;
}

}  // namespace

std::optional<StepBlocks> CutIntoBlocks(absl::Span<const Nest> nests,
                                        const SearchState& state,
                                        const Choice& steps) {
  const std::vector<Member>& members = state.graph.members();
  const auto can_wait = [&](const Member& member) {
    const Nest& nest = nests[member.nest];
    const Dimensions& free = state.free[member.nest];
    const Dimension& step = steps.fixed.at(member.nest);
    return nest.IsReduction() && Contains(nest.Reduced(), step) &&
           Extent(state, nest, step) >= kFewestBlocks * kStepsOfABlock &&
           !Ahead(nest, free, step).empty();
  };
  if (std::ranges::none_of(members, can_wait)) return std::nullopt;

  PlannedLoop loop{
      .name = steps.loop.name + "_block",
      .remarks = {{Topic::kNote,
                   Outcome::kDone,
                   {},
                   Say("its steps run in blocks of ", kStepsOfABlock,
                       ", after which the rest is updated at once")}}};
  for (const auto& [nest, step] : steps.fixed) {
    loop.value_by_nest[nest] = FloorDiv(step.iterator, kStepsOfABlock);
  }
  SearchState inside = state.Inside(loop, 1);
  for (size_t i = members.size(); i-- > 0;) {
    const size_t nest = members[i].nest;
    const Dimension& step = steps.fixed.at(nest);
    inside.graph = inside.graph.Split(
        i, Parts(step, Ahead(nests[nest], state.free[nest], step)));
  }
  return StepBlocks{std::move(loop), std::move(inside)};
}

bool StaysInBlock(const Choice& steps, const Member& member,
                  const Dimension& dimension) {
  return (member.filter && InBlock(steps.fixed.at(member.nest), dimension)) ==
             member.filter ||
         dimension == steps.fixed.at(member.nest);
}

}  // namespace polyloom::gpu
