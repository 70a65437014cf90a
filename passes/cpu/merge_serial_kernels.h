#ifndef POLYLOOM_PASSES_CPU_MERGE_SERIAL_KERNELS_H_
#define POLYLOOM_PASSES_CPU_MERGE_SERIAL_KERNELS_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Makes one node of neighbouring top-level nodes that use no threads, so that
// the team waits for them once.
void MergeSerialKernels(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CPU_MERGE_SERIAL_KERNELS_H_
