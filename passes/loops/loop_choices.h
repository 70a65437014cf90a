#ifndef POLYLOOM_PASSES_LOOPS_LOOP_CHOICES_H_
#define POLYLOOM_PASSES_LOOPS_LOOP_CHOICES_H_

// The steps that a search for a plan can take, whatever its target.

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "passes/loops/search_state.h"

namespace polyloom {

// A next loop: for each nest, the dimension that it fixes.
struct Choice {
  std::map<size_t, Dimension> fixed;
  PlannedLoop loop;
  bool is_skewed = false;

  Choice With(size_t nest, const Dimension& dimension) const;
};

// Each nest's outermost free dimension comes first, which is the source's
// order.
std::vector<Choice> Choices(const SearchState& state);

// In a[i][j] = f(a[k][j]), only row k ties the rows together. Those before it
// are independent of one another, and so are those behind it. Splits the one
// member of the state's graph into such parts.
std::optional<SearchState> SplitAtPivot(absl::Span<const Nest> nests,
                                        const SearchState& state);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_LOOP_CHOICES_H_
