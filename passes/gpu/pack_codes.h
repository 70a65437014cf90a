#ifndef POLYLOOM_PASSES_GPU_PACK_CODES_H_
#define POLYLOOM_PASSES_GPU_PACK_CODES_H_

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Stores each large constant of bytes that have at most 16 consecutive values
// in words of eight codes, which are to be folded. Its readers unpack them.
//
// A product of halves and codes that are exact in that type gets its codes as
// such halves, which is what tensor cores take.
void PackCodes(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PACK_CODES_H_
