#include "passes/gpu/step_blocks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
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

// The condition under which `dimension` lies in the block of `step`, if it
// starts beside the step and stays on one side of it.
std::optional<Predicate> InBlock(const Nest& nest, const Dimension& step,
                                 const Dimension& dimension) {
  const auto is_impossible = [&](const Predicate& predicate) {
    const auto points =
        Project(nest.dimensions, nest.guard && predicate, nest.dimensions);
    return points.ok() && points->never();
  };
  const SymInt now = step.iterator;
  const SymInt own = dimension.iterator;
  const SymInt first = FloorDiv(now, kStepsOfABlock) * kStepsOfABlock;
  if (is_impossible(Less(own, now)) &&
      !is_impossible(Less(own, now + kStepsOfABlock) &&
                     Less(kStepsOfABlock, now))) {
    return Less(own, first + kStepsOfABlock);
  }
  // The steps of a loop that counts down are the negatives of its values.
  if (is_impossible(Less(own, -now)) &&
      !is_impossible(Less(own, kStepsOfABlock - now) &&
                     Less(now, -kStepsOfABlock))) {
    return LessEqual(first, -own);
  }
  return std::nullopt;
}

// All ways for these dimensions to lie in the block or beyond it.
std::vector<Predicate> Parts(const std::vector<StepBlocks::Tie>& ties) {
  std::vector<Predicate> parts = {{}};
  for (const StepBlocks::Tie& tie : ties) {
    for (const Predicate& part : std::exchange(parts, {})) {
      parts.push_back(part && tie.in_block);
      for (const Predicate& beyond : Complement(tie.in_block)) {
        parts.push_back(part && beyond);
      }
    }
  }
  return parts;
}

}  // namespace

bool StepBlocks::Confine(const Member& member,
                         const Dimension& dimension) const {
  const auto confines = [&](const Tie& tie) {
    return tie.dimension == dimension &&
           (member.filter && tie.in_block) == member.filter;
  };
  return dimension == steps.fixed.at(member.nest) ||
         std::ranges::any_of(ties.at(member.nest), confines);
}

std::optional<StepBlocks> CutIntoBlocks(absl::Span<const Nest> nests,
                                        const SearchState& state,
                                        const Choice& steps) {
  PlannedLoop loop{
      .name = steps.loop.name + "_block",
      .remarks = {{Topic::kNote,
                   Outcome::kDone,
                   {},
                   Say("its steps run in blocks of ", kStepsOfABlock,
                       ", and what lies beyond a block is done at once")}}};
  std::map<size_t, std::vector<StepBlocks::Tie>> ties;
  bool pays = false;
  for (const auto& [position, step] : steps.fixed) {
    const Nest& nest = nests[position];
    if (Extent(state, nest, step) < kFewestBlocks * kStepsOfABlock) {
      return std::nullopt;
    }
    loop.value_by_nest[position] = FloorDiv(step.iterator, kStepsOfABlock);
    const Dimensions terms = nest.Reduced();
    std::vector<StepBlocks::Tie>& own = ties[position];
    for (const Dimension& dimension : Without(state.free[position], {step})) {
      const std::optional<Predicate> in_block = InBlock(nest, step, dimension);
      if (!in_block) continue;
      own.push_back({dimension, *in_block});
      pays = pays || (nest.IsReduction() &&
                      Contains(terms, dimension) != Contains(terms, step));
    }
  }
  if (!pays) return std::nullopt;

  SearchState inside = state.Inside(loop, 1);
  const std::vector<Member>& members = state.graph.members();
  for (size_t i = members.size(); i-- > 0;) {
    inside.graph = inside.graph.Split(i, Parts(ties[members[i].nest]));
  }
  return StepBlocks{steps, std::move(loop), std::move(ties), std::move(inside)};
}

}  // namespace polyloom::gpu
