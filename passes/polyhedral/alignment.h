#ifndef POLYLOOM_PASSES_POLYHEDRAL_ALIGNMENT_H_
#define POLYLOOM_PASSES_POLYHEDRAL_ALIGNMENT_H_

// Which loops of a consumer can be the loops of its producer.

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The pairs of a dimension of `earlier` and an equally long one of `later`
// whose iterators are equal in every dependence between the two: fused along
// such a pair, they make a parallel loop. Nothing if there is no dependence.
using DimensionPairs = std::vector<std::pair<Dimension, Dimension>>;
absl::StatusOr<std::optional<DimensionPairs>> AlignedDimensions(
    const Nest& earlier, const Nest& later);

// Rewrites `consumer` over the kept dimensions of `producer`, so that `read`
// becomes the element that the producer has at the same point. Fails unless the
// consumer reads each of these elements exactly once.
absl::StatusOr<Nest> AlignToProducer(const Nest& producer, const Nest& consumer,
                                     const Memlet& read);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_ALIGNMENT_H_
