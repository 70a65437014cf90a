#ifndef POLYLOOM_PASSES_NEST_H_
#define POLYLOOM_PASSES_NEST_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

using Dimensions = std::vector<Dimension>;

// One tasklet at every point of a box that starts at zero: what a library node
// expands into, and one statement for isl. Within passes an iterator may have
// any name, so a new one is made unique by a character that no symbol of a
// valid graph has.
struct Nest {
  Dimensions dimensions;
  Tasklet tasklet;
  SourceLocation location;

  bool IsReduction() const { return tasklet.output.reduction.has_value(); }
  // The dimensions that the output's subscripts use, and the others.
  Dimensions Kept() const;
  Dimensions Reduced() const;
  // Each distinct memlet once.
  std::vector<Memlet> Reads() const;
};

// Nothing for other nodes, and for maps that already have a schedule.
std::optional<Nest> AsNest(const Node& node);
Node ToNode(const Sdfg& sdfg, const Nest& nest);

// Whether a map in or below `node` has a parallel dimension.
bool UsesThreads(const Node& node);

// A dimension from zero up to `extent`.
Dimension MakeDimension(std::string name, const SymInt& extent);

Shape ExtentsOf(absl::Span<const Dimension> dimensions);
int64_t TypicalCount(absl::Span<const Dimension> dimensions);
bool Contains(absl::Span<const Dimension> dimensions, const Dimension& wanted);
bool Uses(const Memlet& memlet, const Dimension& dimension);

// Whether the nest's output names every element of its container, with
// subscripts that are distinct bare iterators.
bool CoversOutput(const Sdfg& sdfg, const Nest& nest);

// Adds a temporary with the type of `like` and a name derived from it.
ContainerId AddTemporary(Sdfg& sdfg, ContainerId like, std::string_view suffix,
                         Shape shape);

// Replaces the reads through `from` by `to`.
void ReplaceRead(Nest& nest, const Memlet& from, const Scalar& to);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_NEST_H_
