#ifndef POLYLOOM_PASSES_GPU_VECTOR_ACCESSES_H_
#define POLYLOOM_PASSES_GPU_VECTOR_ACCESSES_H_

#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// A GPU's thread computes on scalars, but loads and stores up to 16 bytes at
// once. So each map with just a vector dimension becomes: wide loads into new
// locals, its body unrolled, and wide stores. A memlet moves like that if its
// elements are consecutive and the first is provably aligned.
//
// Afterwards every such map is one unconditional, aligned copy. The graph means
// what it did.
void StageVectorAccesses(Sdfg& sdfg);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_VECTOR_ACCESSES_H_
