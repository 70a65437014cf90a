#ifndef POLYLOOM_CODEGEN_OPENMP_GRAPH_H_
#define POLYLOOM_CODEGEN_OPENMP_GRAPH_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "codegen/c/function.h"
#include "codegen/c/prelude.h"
#include "codegen/library/weights.h"
#include "codegen/openmp/probe.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

// How one graph fits into its file.
struct GraphOptions {
  bool strict = false;
  // Ends the names that are defined.
  std::string suffix;
  // If set, kernels are instrumented, and this gets their probes.
  std::vector<Probe>* probes = nullptr;
  c::RowSteps row_steps;
};

// Fails if `sdfg` has a library node, or a temporary without a place in the
// arena.
absl::Status CheckPrintable(const Sdfg& sdfg);

struct GraphText {
  std::string kernels;  // They need only the prelude.
  // A task for each place that calls a kernel, and `pl_graph`, which hands the
  // tasks to a team. They need runtime/team.c, and the type `pl_call`.
  std::string program;
};

// Each top-level node is a kernel, and kernels that differ only in names are
// printed once. The team shares the leading parallel dimensions of a kernel's
// map, if the launch has the work for it; any other kernel runs on the
// caller's thread. A loop or branch around shared kernels is not a kernel
// itself: the caller goes through it.
GraphText PrintGraph(const Sdfg& sdfg, const library::WeightsFile& weights,
                     c::Prelude& prelude, const GraphOptions& options);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_GRAPH_H_
