#ifndef POLYLOOM_PASSES_CPU_ATTENTION_H_
#define POLYLOOM_PASSES_CPU_ATTENTION_H_

#include "passes/algorithms/attention_tiler.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The blocks of attention for a CPU's threads. It refers to both arguments.
AttentionTarget AttentionOnCpu(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CPU_ATTENTION_H_
