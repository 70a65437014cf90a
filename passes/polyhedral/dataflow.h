#ifndef POLYLOOM_PASSES_POLYHEDRAL_DATAFLOW_H_
#define POLYLOOM_PASSES_POLYHEDRAL_DATAFLOW_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"

namespace polyloom {

// Writes to one container, and all the reads that see their values.
struct Web {
  // Positions of nests, ascending. A reduction or a conditional store is a
  // reader too.
  std::vector<size_t> writers;
  std::vector<size_t> readers;
  // Whether some read comes before any write to its element.
  bool reads_older_value = false;
  // All its nests lie in this many common loops, and no value passes from one
  // iteration of them to another.
  size_t private_loops = 0;
  // The points of writers after which nothing writes that element again.
  std::vector<std::pair<size_t, Predicate>> last_writes;
};

// Divides the accesses to `container` into webs, by exact dataflow analysis.
// Fails if one of them is not quasi-affine.
absl::StatusOr<std::vector<Web>> FindWebs(absl::Span<const Nest> nests,
                                          ContainerId container,
                                          bool with_last_writes);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_DATAFLOW_H_
