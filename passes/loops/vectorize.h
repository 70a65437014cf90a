#ifndef POLYLOOM_PASSES_LOOPS_VECTORIZE_H_
#define POLYLOOM_PASSES_LOOPS_VECTORIZE_H_

#include "passes/float_mode.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"
#include "targets/cpu.h"

namespace polyloom {

// Runs each innermost sequential map of `body` in vectors, with a scalar loop
// for the rest, if its accesses make that pay. A reduction along it gets
// partial results in registers, and a branch becomes a mask. Where iterations
// of the next outer dimension share a vector, several of them are unrolled and
// jammed first.
//
// The bounds may be anything. That maps are independent is all it relies on.
void VectorizeMaps(Sdfg& sdfg, Body& body, const Target& target,
                   FloatMode float_mode, const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_LOOPS_VECTORIZE_H_
