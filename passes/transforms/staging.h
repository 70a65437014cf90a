#ifndef POLYLOOM_PASSES_TRANSFORMS_STAGING_H_
#define POLYLOOM_PASSES_TRANSFORMS_STAGING_H_

// Transformations that route a nest's values through a new temporary. The
// caller gives its subscripts as non-negative functions of the iterators, such
// as {j // 16, k, j % 16}, and it is as large as these need.

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A position in a new temporary, and the size of that dimension.
struct Coordinate {
  SymInt subscript;
  SymInt size;
};
using Coordinates = std::vector<Coordinate>;

Coordinates CoordinatesOf(absl::Span<const Dimension> dimensions);
// The number of the tile of `size` points that `dimension` is in, and the
// place within that tile.
Coordinate TileNumber(const Dimension& dimension, int64_t size);
Coordinate PlaceInTile(const Dimension& dimension, int64_t size);

// Adds a temporary like `original` that has room for `coordinates`, and returns
// the access to it there.
Memlet AddStage(Sdfg& sdfg, ContainerId original, std::string_view suffix,
                const Coordinates& coordinates);

// Makes `nest` read a copy of `operand`, and returns the nest that makes the
// copy. `coordinates` tell apart all points of the dimensions that `operand`
// uses, and use no others.
Nest PackOperand(Sdfg& sdfg, Nest& nest, const Memlet& operand,
                 const Coordinates& coordinates);

// What has to run before and after a split reduction.
struct PartialResults {
  Nest clear;
  Nest merge;
};

// Gives the reduction `nest` one partial result for each point of `parts`,
// which reorders it. Each point of `nest` adds to the one at `part_of_point`.
// `kept` tells apart all points of its kept dimensions, and uses no others.
PartialResults SplitReduction(Sdfg& sdfg, Nest& nest, const Coordinates& kept,
                              const Dimensions& parts,
                              const Indices& part_of_point);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_STAGING_H_
