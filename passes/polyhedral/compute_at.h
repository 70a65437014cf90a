#ifndef POLYLOOM_PASSES_POLYHEDRAL_COMPUTE_AT_H_
#define POLYLOOM_PASSES_POLYHEDRAL_COMPUTE_AT_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// What a tile of a consumer needs of one container. A tile is a nest whose
// bounds and guard use the symbols that say where it lies, and so do these.
struct ProducerTile {
  // A box around the elements that the consumer reads.
  Dimensions elements;
  // The tile of each producer that writes into this box, and nowhere else.
  std::vector<Nest> producers;
};

// `producers` are nests that write one container. Fails if isl cannot tell what
// they write, or if the points that fill the box are no box themselves.
absl::StatusOr<ProducerTile> ComputeAt(const Sdfg& sdfg,
                                       absl::Span<const Nest> producers,
                                       const Nest& consumer);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_COMPUTE_AT_H_
