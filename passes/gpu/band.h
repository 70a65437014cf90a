#ifndef POLYLOOM_PASSES_GPU_BAND_H_
#define POLYLOOM_PASSES_GPU_BAND_H_

#include <optional>
#include <vector>

#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Perfectly nested maps, and the tests of their iterators between them.
struct Band {
  Dimensions dimensions;
  Predicate guard;
  Body body;
  std::vector<ContainerId> locals;
};

// The deepest band that starts at `node`. It may have no dimensions.
Band BandOf(Node node);

// A box from zero around some dimensions of a band.
struct Box {
  Dimensions dimensions;
  Bindings iterators;  // The old ones, in terms of the new.
  Predicate guard;     // Holds at the points that the band has.
};

// Whether BoxAround() can take `dimension`, which is one of `all`.
bool HasBox(const Dimensions& all, const Dimension& dimension);
Box BoxAround(const Dimensions& all, const Dimensions& chosen);

// Whether isl proves that no two points of the kept dimensions of `nest` write
// one element.
bool HasDistinctResults(const Nest& nest);

// Whether the reduction may read an element that its kernel stores. A map rules
// that out only within its guard, and a kernel also stores results without
// terms.
bool MayReadResults(const Sdfg& sdfg, const Nest& nest);

// Orders `dimensions` for threads: as the nest's output lies in memory, except
// that the one along which accesses coalesce best comes last.
void SortForThreads(const Sdfg& sdfg, const Tasklet& tasklet,
                    Dimensions& dimensions);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_BAND_H_
