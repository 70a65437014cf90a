#ifndef POLYLOOM_PASSES_POLYHEDRAL_CONFLICTS_H_
#define POLYLOOM_PASSES_POLYHEDRAL_CONFLICTS_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/analysis/nest.h"

namespace polyloom {

// Two accesses that touch one element, at least one of them by writing: what a
// dependence looks like to a person.
struct Conflict {
  Memlet earlier;
  Memlet later;
  bool earlier_writes = false;
  bool later_writes = false;
  // Whether the two are sure to meet at the symbols' typical values. If not,
  // that depends on sizes or on data.
  bool is_certain = false;
  // Whether some loop further inside, which both share, goes backwards from
  // the earlier access to the later one. Rectangular tiles would reverse that.
  bool goes_backwards = false;
};

// The conflicts between a point of `a` and a point of `b` that agree in the
// first `depth` dimensions, where the point of `a` comes first in the next one.
// Both nests have that dimension, and they may be the same nest.
absl::StatusOr<std::vector<Conflict>> FindConflicts(const Nest& a,
                                                    const Nest& b,
                                                    size_t depth);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_CONFLICTS_H_
