#include "passes/loops/loop_choices.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "passes/analysis/bounds.h"

namespace polyloom {
namespace {

constexpr size_t kMaxCombinations = 96;

// Whether it takes the dimension at one depth from all nests.
bool IsUniform(const SearchState& state, const Choice& choice) {
  const auto depth = [&](const auto& entry) {
    const Dimensions& free = state.free[entry.first];
    return std::ranges::find(free, entry.second) - free.begin();
  };
  return std::ranges::all_of(choice.fixed, [&](const auto& entry) {
    return depth(entry) == depth(*choice.fixed.begin());
  });
}

}  // namespace

Choice Choice::With(size_t nest, const Dimension& dimension) const {
  Choice more = *this;
  more.fixed.emplace(nest, dimension);
  more.loop.value_by_nest[nest] = dimension.iterator;
  more.loop.name = absl::StrReplaceAll(dimension.iterator.name, {{"'", "_"}});
  return more;
}

std::vector<Choice> Choices(const SearchState& state) {
  std::vector<Choice> choices = {{}};
  for (const Member& member : state.graph.members()) {
    if (choices.front().fixed.contains(member.nest)) continue;
    std::vector<Choice> longer;
    for (const Choice& choice : choices) {
      for (const Dimension& dimension : state.free[member.nest]) {
        longer.push_back(choice.With(member.nest, dimension));
      }
    }
    if (longer.empty()) return {};
    if (longer.size() > kMaxCombinations) {
      longer.erase(std::remove_if(longer.begin() + 1, longer.end(),
                                  [&](const Choice& choice) {
                                    return !IsUniform(state, choice);
                                  }),
                   longer.end());
    }
    choices = std::move(longer);
  }
  return choices;
}

std::optional<SearchState> SplitAtPivot(absl::Span<const Nest> nests,
                                        const SearchState& state) {
  if (state.graph.members().size() != 1) return std::nullopt;
  const size_t position = state.graph.members()[0].nest;
  const Nest& nest = nests[position];
  const Memlet& output = nest.tasklet.output;
  for (const Dimension& dimension : state.free[position]) {
    for (const Memlet& read : nest.Reads()) {
      if (read.container != output.container || Uses(read, dimension)) continue;
      for (size_t axis = 0; axis < read.subscripts.size(); ++axis) {
        const SymInt& own = output.subscripts[axis];
        const SymInt& pivot = read.subscripts[axis];
        if (!Uses(own, dimension.iterator.name) ||
            UsesAny(pivot, state.free[position]) ||
            !IsQuasiAffine(own - pivot, nest.dimensions)) {
          continue;
        }
        SearchState split = state;
        split.graph = state.graph.Split(
            0, {Less(own, pivot), InRange(own, pivot, pivot + 1),
                Less(pivot, own)});
        const size_t parts = split.graph.members().size();
        if (parts > 1 && split.graph.Components().size() == parts) return split;
      }
    }
  }
  return std::nullopt;
}

}  // namespace polyloom
