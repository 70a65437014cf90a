#ifndef POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCES_H_
#define POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"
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

// One of isl_pw_aff_lt_map and its like.
using Comparison = isl_map* (*)(isl_pw_aff*, isl_pw_aff*);

// Pairs of points that touch one element, at least one of them by writing.
struct Dependence {
  size_t source;  // The nest that runs first.
  size_t sink;
  ContainerId container;
  // Between updates with one combiner.
  bool is_reduction;
  bool is_float;
  isl::map pairs;

  bool MayReorder(FloatMode mode) const {
    return is_reduction && (mode == FloatMode::kRelaxed || !is_float);
  }
  // The pairs whose values of a loop compare as `order` says.
  isl::map Where(Comparison order, const isl::pw_aff& at_source,
                 const isl::pw_aff& at_sink) const {
    return pairs.intersect(
        isl::manage(order(at_source.copy(), at_sink.copy())));
  }
};

// What is known of nests besides their accesses.
enum class Promise : uint8_t {
  kNone,
  kOfMaps,  // The points of one nest meet only in its reduction.
};

// All dependences among `nests`, which are in the order of the source. None is
// empty.
std::vector<Dependence> FindDependences(IslContext& isl,
                                        absl::Span<const Nest> nests,
                                        absl::Span<const isl::set> domains,
                                        Promise promise = Promise::kNone);

// Some of the points of a dependence's source or sink.
struct Part {
  size_t whole;
  isl::set points;
};

// The same dependences, between positions in `parts`.
std::vector<Dependence> BetweenParts(const std::vector<Dependence>& dependences,
                                     const std::vector<Part>& parts);

// Whether, in all `pairs`, dimension `from` of the first point equals dimension
// `to` of the second.
bool KeepsEqual(const isl::map& pairs, size_t from, size_t to);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCES_H_
