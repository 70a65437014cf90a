#ifndef POLYLOOM_PASSES_CONTRACTION_SUMS_H_
#define POLYLOOM_PASSES_CONTRACTION_SUMS_H_

#include <cstdint>

#include "passes/contraction/axis.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/pack.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The results of one task in memory, where tiles cannot finish them.
struct Sums {
  Memlet of_tile;  // In the iterators of the given axes.
  PlannedNest start;
  PlannedNest finish;
};

// The epilogue runs in whole vectors, whatever the tile's width. With
// `transposes`, these lie along the rows.
Sums KeepSums(Sdfg& sdfg, const Ends& ends, const Dimensions& tasks,
              const Axis& rows, const Axis& columns, int64_t lanes,
              bool transposes, Padding padding);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_SUMS_H_
