#ifndef POLYLOOM_PASSES_LOOPS_LOOP_COST_H_
#define POLYLOOM_PASSES_LOOPS_LOOP_COST_H_

// The cost model that ranks plans. All figures are at typical sizes.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "passes/loops/search_state.h"

namespace polyloom {

// The points of the box around the nest's domain.
double PointCount(const Nest& nest);

// Whether it has many times as many at other sizes.
bool MayBeLarger(const Nest& nest);

// How many values `dimension` of `nest` takes in one run of `state`.
int64_t Extent(const SearchState& state, const Nest& nest,
               const Dimension& dimension);

// The member of the state's graph that has the most points.
size_t LargestNest(const SearchContext& context, const SearchState& state);

// The time of all points of a nest that has been given all its loops.
double NestCycles(const SearchContext& context, const SearchState& state,
                  size_t nest);

// The time of `cycles` of work on threads, in `rounds` that each end in a
// barrier and have `tasks` independent parts. Nothing if that does not pay.
std::optional<double> CyclesOnThreads(const SearchContext& context,
                                      const SearchState& state, double cycles,
                                      double rounds, double tasks);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_LOOP_COST_H_
