#ifndef POLYLOOM_PASSES_CONTRACTION_REDUCTION_ENDS_H_
#define POLYLOOM_PASSES_CONTRACTION_REDUCTION_ENDS_H_

// What comes before and after a reduction `update` that covers its output, and
// stands at `position` of the top level.

#include <cstddef>
#include <optional>

#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The literal that all results start from, if one fill and `update` are all
// that touches them up to `position`.
std::optional<Scalar> FirstValue(const Sdfg& sdfg, const Usage& usage,
                                 const Nest& update, size_t position);

// The only reader of the results, over the dimensions of `update`.
std::optional<Nest> Epilogue(const Sdfg& sdfg, const Usage& usage,
                             const BodyEdits& edits, const Nest& update,
                             size_t position);

// A reduction from its first value to its use. `start` and `finish` run over
// the kept dimensions of `update`, and name its result by the same subscripts.
struct Reduction {
  Nest start;
  Nest update;
  Nest finish;
};

// A Reduction, and the nodes that it stands for.
struct WholeReduction {
  Reduction nests;
  size_t start;
  size_t update;
  size_t finish;  // That of the update, if `nests.finish` only stores results.

  void Replace(BodyEdits& edits, Body nodes) const;
};

// Nothing unless the node at `position` is such an update with a FirstValue().
std::optional<WholeReduction> FindWholeReduction(const Sdfg& sdfg,
                                                 const Usage& usage,
                                                 const BodyEdits& edits,
                                                 size_t position);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_REDUCTION_ENDS_H_
