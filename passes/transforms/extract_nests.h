#ifndef POLYLOOM_PASSES_TRANSFORMS_EXTRACT_NESTS_H_
#define POLYLOOM_PASSES_TRANSFORMS_EXTRACT_NESTS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Whether `node` holds nothing but loops, branches and tasklets.
bool IsPlainControlFlow(const Node& node);

// A loop, and the iterator of the dimension that it has become.
struct SourceLoop {
  Symbol iterator;
  SymInt begin;
  int64_t step;
  Symbol counter;

  // `value` in terms of the loop's own iterator.
  SymInt Restore(const SymInt& value) const;
};

// The tasklets of such nodes as nests, in the order of the text. Every loop
// becomes a dimension that counts upwards in steps of one. An affine branch
// becomes guards, and any other becomes conditions, for which `sdfg` may get
// temporaries. Fails if the bounds of a loop are not quasi-affine.
absl::StatusOr<std::vector<Nest>> ExtractNests(Sdfg& sdfg,
                                               absl::Span<const Node> nodes,
                                               std::vector<SourceLoop>& loops);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_EXTRACT_NESTS_H_
