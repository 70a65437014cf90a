#ifndef POLYLOOM_PASSES_LOOPS_SEARCH_STATE_H_
#define POLYLOOM_PASSES_LOOPS_SEARCH_STATE_H_

// What the search for a plan shares with the strategies that it tries.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/options.h"
#include "passes/polyhedral/dependence_graph.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The loop that a nest was last given.
struct InnerLoop {
  Dimension dimension;
  Carries carries = Carries::kOrder;
  // Whether it walks along a diagonal of the source's loops.
  bool is_skewed = false;
  // Whether the loop around it carries a recurrence.
  bool awaits_last_run = false;
};

// A place in a plan, as the loops around it have left things.
struct SearchState {
  DependenceGraph graph;
  // By nest: the dimensions that no loop has fixed yet.
  std::vector<Dimensions> free;
  std::vector<std::optional<InnerLoop>> inner;
  // By iterator: how many values it has left within a tile or a chunk.
  std::map<std::string, int64_t> tiled;
  bool may_use_threads = true;
  bool is_in_cache = false;
  bool is_skewed = false;
  // How often this place is reached.
  double runs = 1;

  // Inside `loop`, which takes `iterations` steps and fixes no dimension.
  SearchState Inside(const PlannedLoop& loop, double iterations) const {
    SearchState inside = *this;
    inside.graph = graph.Inside(loop.value_by_nest);
    inside.runs *= iterations;
    inside.may_use_threads = may_use_threads && !IsThreaded(loop.schedule);
    return inside;
  }
};

struct RatedPlan {
  LoopPlan plan;
  double cycles = 0;  // For all runs together.
};

struct SearchContext {
  Sdfg& sdfg;
  absl::Span<const Nest> nests;
  const ScheduleOptions& options;
  // The best plan for all that is still open in a state, if there is one.
  std::function<std::optional<RatedPlan>(const SearchState&)> plan_rest;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_SEARCH_STATE_H_
