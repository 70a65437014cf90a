#ifndef POLYLOOM_PASSES_ANALYSIS_ESTIMATE_SPEEDUP_H_
#define POLYLOOM_PASSES_ANALYSIS_ESTIMATE_SPEEDUP_H_

#include <cstdint>

#include "passes/float_mode.h"
#include "sdfg/sdfg.h"
#include "targets/cpu.h"

namespace polyloom {

// What a C compiler does with the loops that a graph leaves to it.
struct PlainLoops {
  int64_t vector_bytes = 0;  // Of the vectors that it makes of them, if any.
  FloatMode float_mode = FloatMode::kStrict;
};

// About how many times as fast one thread runs `optimized` as `source`, at
// typical sizes. Both are graphs of loops and maps. Tiles count only as more
// loops: what they save in cache misses is not seen.
double EstimateSpeedup(const Sdfg& source, const Sdfg& optimized,
                       const Target& target, const PlainLoops& plain);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_ESTIMATE_SPEEDUP_H_
