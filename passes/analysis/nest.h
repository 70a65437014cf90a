#ifndef POLYLOOM_PASSES_ANALYSIS_NEST_H_
#define POLYLOOM_PASSES_ANALYSIS_NEST_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

using Dimensions = std::vector<Dimension>;

// One tasklet at every point of a domain: one statement for isl. What a library
// node expands into is a box that starts at zero; a tasklet in loops may have
// affine bounds, a guard and a condition. Within passes an iterator may have
// any name, so a new one is made unique by a character that no symbol of a
// valid graph has.
struct Nest {
  Dimensions dimensions;
  Tasklet tasklet;
  SourceLocation location;
  // Quasi-affine; the points that fail it are not in the domain.
  Predicate guard;
  // Depends on data; where it is false, the tasklet does not run.
  std::optional<Scalar> condition;
  // Whether its leading dimensions are the same loops as equal ones of its
  // neighbours. If not, it runs to its end before the next nest starts.
  bool shares_loops = false;

  bool IsReduction() const { return tasklet.output.reduction.has_value(); }
  // The dimensions that the output's subscripts use, and the others.
  Dimensions Kept() const;
  Dimensions Reduced() const;
  // Each distinct memlet once.
  std::vector<Memlet> Reads() const;
  // The reads, then the output.
  std::vector<Memlet> Memlets() const;
};

std::vector<Memlet> ReadsOf(const Scalar& value);

// How many loops surround both nests.
size_t CommonLoops(const Nest& a, const Nest& b);

// Predicates of which exactly one holds where `predicate` does not.
std::vector<Predicate> Complement(const Predicate& predicate);

// The value that changes nothing when it is merged into another, not even the
// sign of a zero.
Literal Neutral(Combiner combiner, DType dtype);

// Nothing for other nodes, and for maps that already have a schedule.
std::optional<Nest> AsNest(const Node& node);
Node ToNode(const Sdfg& sdfg, const Nest& nest);

// Whether a map in or below `node` has a parallel dimension.
bool UsesThreads(const Node& node);

// `name`, changed so that it hides no symbol of the graph.
std::string UnusedName(const Sdfg& sdfg, std::string name);

// A dimension from zero up to `extent`.
Dimension MakeDimension(std::string name, const SymInt& extent);
// The same for a map of `sdfg`, with a name that hides none of its symbols.
Dimension FreshDimension(const Sdfg& sdfg, std::string name,
                         const SymInt& extent,
                         Schedule schedule = Schedule::kSequential);

// A map, without the dimensions whose iterator is always zero, at the location
// of its first node.
Node MapNode(Dimensions dimensions, Body body,
             std::vector<ContainerId> locals = {});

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
ContainerId AddLocal(Sdfg& sdfg, ContainerId like, std::string_view suffix,
                     Shape shape);

// Replaces the reads through `from` by `to`.
void ReplaceRead(Nest& nest, const Memlet& from, const Scalar& to);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_NEST_H_
