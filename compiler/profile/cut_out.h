#ifndef POLYLOOM_COMPILER_PROFILE_CUT_OUT_H_
#define POLYLOOM_COMPILER_PROFILE_CUT_OUT_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/compile.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The top-level nodes from `begin` up to, but without, `end`.
struct NodeRange {
  size_t begin = 0;
  size_t end = 0;
};

// A part of a program that stands alone.
struct Cutout {
  Sdfg sdfg;
  std::vector<Array> inputs;
};

// Gives each temporary its dimensions in the order that they have in memory, so
// that it may become an argument.
void ApplyLayouts(Sdfg& sdfg);

void RemoveUnusedSymbols(Sdfg& sdfg);

// The nodes in `range`, with the inputs that they get when `sdfg` is called
// with `inputs`. To find those, what comes before is compiled with `options`
// and run. The results are what the rest of `sdfg` uses.
//
// Elements stay where they are in memory: an argument is row-major, so a
// container with another layout has its dimensions permuted.
absl::StatusOr<Cutout> CutOut(Sdfg sdfg, NodeRange range,
                              std::vector<Array> inputs,
                              const CompileOptions& options);

// The shortest range that has all nodes with any of `sources` in them.
std::optional<NodeRange> RangeOf(const Sdfg& sdfg,
                                 absl::Span<const SourceLocation> sources);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROFILE_CUT_OUT_H_
