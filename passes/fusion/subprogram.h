#ifndef POLYLOOM_PASSES_FUSION_SUBPROGRAM_H_
#define POLYLOOM_PASSES_FUSION_SUBPROGRAM_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Applies `passes` to a graph that has only `body`, and returns the new one.
// The iterators around it, `outer`, become symbols. The `scratch` are its
// temporaries, and all else that it uses its arguments.
absl::StatusOr<Body> RewriteAsProgram(
    Sdfg& sdfg, Body body, absl::Span<const Symbol> outer,
    absl::Span<const ContainerId> scratch,
    absl::FunctionRef<absl::Status(Sdfg&)> passes);

// Makes `container` a local of its largest shape, unless that is too large.
bool MakeLocal(Container& container);

// Schedules `nests`, which stand inside loops over `outer`, as if they were a
// program for one thread. `scratch` are temporaries that only they use. What is
// left of these becomes locals of the map that is returned, where it can.
absl::StatusOr<Node> ScheduleSubprogram(Sdfg& sdfg, Body nests,
                                        absl::Span<const Symbol> outer,
                                        absl::Span<const ContainerId> scratch,
                                        const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FUSION_SUBPROGRAM_H_
