#ifndef POLYLOOM_PASSES_GPU_RING_H_
#define POLYLOOM_PASSES_GPU_RING_H_

#include <vector>

#include "absl/status/statusor.h"
#include "passes/gpu/fragments.h"
#include "passes/gpu/stage.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Pipelines a loop of a block: the operands of later steps are on their way
// into a ring of slots in shared memory, while one step works.
class Ring {
 public:
  Ring(const Fragments& fragments, const Node& loop);

  // Whether `value` is the same in all steps.
  bool IsInvariant(const Scalar& value) const;
  // Whether a step's `value` is known ahead of its turn.
  bool IsKnownAhead(const Scalar& value) const;

  // What runs once, before the loop.
  Body& prologue() { return prologue_; }
  // Fills `stage` for each step. Returns the slot in which the step finds it.
  absl::StatusOr<SymInt> Stream(const Stage& stage);

  // The prologue, and the loop in which each step does `work`.
  Body Around(Body work) &&;

 private:
  Body FilledByThreads(Body work);
  Body FilledByEngine(Body work);
  // `body` for that step, if there is one.
  Body InStep(const SymInt& step, Body body) const;
  Node Synced(Sync::Kind kind, SymInt value = 0) const;

  const Fragments& fragments_;
  const SymInt slots_;
  const SourceLocation location_;
  const Symbol step_;
  const SymInt steps_;
  const std::vector<ContainerId> written_;
  // Threads load for this step, and work on an earlier one.
  const Dimension turn_;
  Body prologue_;
  Stage::Copy copies_;
  bool has_async_copies_ = false;
};

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_RING_H_
