#ifndef POLYLOOM_PASSES_ANALYSIS_ESTIMATE_CYCLES_H_
#define POLYLOOM_PASSES_ANALYSIS_ESTIMATE_CYCLES_H_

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

// About how many cycles `threads` take for a graph of loops and maps, at
// typical sizes except for `sizes`. Tiles count only as more loops: what they
// save in cache misses is not seen.
double EstimateCycles(const Sdfg& sdfg, const Target& target,
                      const PlainLoops& plain, int threads,
                      const Bindings& sizes);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_ESTIMATE_CYCLES_H_
