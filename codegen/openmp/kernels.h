#ifndef POLYLOOM_CODEGEN_OPENMP_KERNELS_H_
#define POLYLOOM_CODEGEN_OPENMP_KERNELS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "codegen/c/prelude.h"
#include "codegen/library/weights.h"
#include "codegen/openmp/probe.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

// How the kernels of one graph fit into their file.
struct TeamOptions {
  bool strict = false;
  // Ends the names of the functions.
  std::string suffix;
  // Of `#pragma omp parallel`.
  std::string clauses;
  // The directive for a block that only the first thread runs.
  std::string first_thread = "masked";
  // If set, kernels are instrumented, and this gets their probes.
  std::vector<Probe>* probes = nullptr;
};

// Fails if `sdfg` has a library node, a temporary without a place in the arena,
// or locals too large for a thread's stack.
absl::Status CheckPrintable(const Sdfg& sdfg);

// Prints the work of one call: the kernels, then `pl_execute`, which runs them
// on one team of threads with barriers in between.
//
// Each top-level node is a kernel, and kernels that differ only in names are
// printed once. The team shares the leading parallel dimensions of a kernel's
// map; any other kernel runs on one thread. A loop or branch around shared
// kernels is not a kernel itself: the whole team goes through it.
std::string PrintKernels(const Sdfg& sdfg, const library::WeightsFile& weights,
                         c::Prelude& prelude, const TeamOptions& options);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_KERNELS_H_
