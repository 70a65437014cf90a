#ifndef POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCES_H_
#define POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCES_H_

#include <cstddef>
#include <vector>

#include "absl/types/span.h"
#include "passes/nest.h"
#include "passes/polyhedral/isl_context.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The points of each nest, in a space of its own.
std::vector<isl::set> Domains(IslContext& isl, absl::Span<const Nest> nests);

// From `points` of `nest` to the elements that `memlet` may touch. A subscript
// or condition that is not quasi-affine may touch anything, and clears
// `*exact`.
isl::map AccessRelation(IslContext& isl, const Nest& nest,
                        const isl::set& points, const Memlet& memlet,
                        bool* exact = nullptr);

// Pairs of points that touch one element, at least one of them by writing.
struct Dependence {
  size_t source;  // The nest that runs first.
  size_t sink;
  ContainerId container;
  // Between the updates of one reduction, which may be reordered.
  bool is_reduction;
  isl::map pairs;
};

// All dependences among `nests`, which run one after the other, each in
// lexicographic order. None is empty.
std::vector<Dependence> FindDependences(IslContext& isl,
                                        absl::Span<const Nest> nests,
                                        absl::Span<const isl::set> domains);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCES_H_
