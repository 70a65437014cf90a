#ifndef POLYLOOM_PASSES_CONTRACTION_PACK_H_
#define POLYLOOM_PASSES_CONTRACTION_PACK_H_

// Copies of a contraction's operand, in the order in which tiles read it.

#include <cstdint>
#include <vector>

#include "passes/analysis/nest.h"
#include "passes/contraction/axis.h"
#include "passes/polyhedral/loop_plan.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// What a tile computes with where it runs over the edge of its domain. Those
// results are dropped, but only a NaN raises no floating-point exception.
enum class Padding : uint8_t { kZero, kNaN };

// `value` where `mask` holds, and padding elsewhere.
Scalar Padded(const Scalar& value, const Predicate& mask, Padding padding);

// What to pack: the value of an operand at each point of one block.
struct PackRequest {
  // In the iterators of the axes. It reads at least one container.
  Scalar value;
  // The points at which the contraction uses it.
  Predicate footprint;
  Padding padding = Padding::kZero;
  // The loops around the copy, and the points that they have.
  Dimensions outer;
  Predicate domain;
  // The rows or the columns. The copy spans the tiles of a block, unless
  // `outer` has these.
  Axis side;
  std::vector<Axis> terms;
  SourceLocation location;
  // Whether vectors along `side` are known to be contiguous.
  bool has_panels = false;
  // Where no word has padding.
  Predicate full_words;
};

struct Pack {
  PlannedNest copy;  // Its plan has the loops inside the outer ones.
  Scalar packed;     // What a tile reads in the place of the operand.
};

// Adds the container, as a temporary. An operand that lies along the terms is
// transposed in squares of `lanes`, if tiles read it along `side`.
Pack PackOperand(Sdfg& sdfg, const PackRequest& request, int64_t lanes);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_PACK_H_
