#ifndef POLYLOOM_PASSES_GPU_ATTENTION_H_
#define POLYLOOM_PASSES_GPU_ATTENTION_H_

#include "passes/algorithms/attention_tiler.h"
#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Attention with a block of threads for each task. It refers to both arguments.
AttentionTarget AttentionOnGpu(Sdfg& sdfg, const Options& options);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_ATTENTION_H_
