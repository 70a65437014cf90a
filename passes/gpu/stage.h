#ifndef POLYLOOM_PASSES_GPU_STAGE_H_
#define POLYLOOM_PASSES_GPU_STAGE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "passes/gpu/fragments.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// One factor of a product, over its side and the terms. Both dimensions have
// their padded extents, and the value is defined at all their points.
struct Operand {
  Scalar value;
  Dimension side;
  Dimension term;
  SourceLocation location;
};

// Room in shared memory for `slots` copies of an operand, in the layout that
// the block's instruction reads, and the ways to fill one.
class Stage {
 public:
  Stage(Fragments& fragments, Operand operand, int64_t slots, ContainerId like);

  Memlet At(const SymInt& slot, const SymInt& position,
            const SymInt& term) const;

  // What each thread runs. Other work may stand between the two parts, and
  // hides the latency of the first. An asynchronous copy has no second part.
  struct Copy {
    Body start;
    Body finish;
  };
  Copy ByThreads(const SymInt& slot) const;
  // What one thread runs. Fails unless the operand is a box of a tensor.
  absl::StatusOr<Body> ByEngine(const SymInt& slot) const;

 private:
  // The passes in which the block takes a vector for each thread.
  struct Sweep {
    Dimension pass;
    Dimension lane;
    SymInt position;
    SymInt term;
    Predicate exists;
  };

  Sweep SweepOf(int64_t lanes) const;
  // With the widest vectors that one load gives.
  Sweep WidestSweep(int64_t most_lanes) const;
  Bindings PointOf(const SymInt& position, const SymInt& term) const;
  Node Statement(Tasklet tasklet) const;

  Fragments& fragments_;
  Operand operand_;
  // Whether neighbours in the source's memory, and in ours, are terms.
  bool reads_along_terms_ = false;
  bool lies_along_terms_ = false;
  int64_t line_ = 0;  // The elements of a row of swizzled memory, or 0.
  ContainerId container_{};
};

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_STAGE_H_
