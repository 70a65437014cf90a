#ifndef POLYLOOM_PASSES_POLYHEDRAL_PROJECTION_H_
#define POLYLOOM_PASSES_POLYHEDRAL_PROJECTION_H_

#include "absl/status/statusor.h"
#include "passes/analysis/nest.h"

namespace polyloom {

// The conditions under which some values of `dropped` complete a point of
// `dimensions` that satisfies `guard`. None of them follows from the others,
// and they are never() if there is no point. Fails unless they are one
// conjunction.
absl::StatusOr<Predicate> Project(const Dimensions& dimensions,
                                  const Predicate& guard,
                                  const Dimensions& dropped);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_PROJECTION_H_
