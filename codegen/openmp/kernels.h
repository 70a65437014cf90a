#ifndef POLYLOOM_CODEGEN_OPENMP_KERNELS_H_
#define POLYLOOM_CODEGEN_OPENMP_KERNELS_H_

#include <string>

#include "codegen/c/prelude.h"
#include "codegen/openmp/weights.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

// Prints the work of one call: the kernels, then `pl_execute`, which runs them
// on one team of threads with barriers in between.
//
// Each top-level node is a kernel, and kernels that differ only in names are
// printed once. The team shares the leading parallel dimensions of a kernel's
// map; any other kernel runs on one thread. A loop or branch around shared
// kernels is not a kernel itself: the whole team goes through it.
std::string PrintKernels(const Sdfg& sdfg, const WeightsFile& weights,
                         c::Prelude& prelude, bool strict);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_KERNELS_H_
