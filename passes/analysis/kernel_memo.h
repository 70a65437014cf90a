#ifndef POLYLOOM_PASSES_ANALYSIS_KERNEL_MEMO_H_
#define POLYLOOM_PASSES_ANALYSIS_KERNEL_MEMO_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Schedules identical layers once. Nests are identical if they differ only in
// their source locations, and in which containers of one form they use.
class KernelMemo {
 public:
  using Scheduler = absl::FunctionRef<absl::StatusOr<Body>()>;

  // A copy gets the remarks of its original, at its own locations.
  explicit KernelMemo(Remarks remarks);
  ~KernelMemo();

  // Returns the kernel that `schedule` makes of `nests`, or a copy of the one
  // that it made of identical nests. `schedule` may add containers but change
  // none, and may depend only on the nests, the forms of their containers, and
  // which of these are `scratch`. A kernel with new constants is never copied.
  absl::StatusOr<Body> Schedule(Sdfg& sdfg, absl::Span<const Nest> nests,
                                absl::Span<const ContainerId> scratch,
                                Scheduler schedule);
  // The same for a library node.
  absl::StatusOr<Body> Schedule(Sdfg& sdfg, const Node& call,
                                Scheduler schedule);

 private:
  struct Entry;

  absl::StatusOr<Body> Recall(Sdfg& sdfg, Body nodes,
                              absl::Span<const ContainerId> scratch,
                              Scheduler schedule);

  Remarks remarks_;
  std::vector<Entry> entries_;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_KERNEL_MEMO_H_
