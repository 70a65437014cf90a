#ifndef POLYLOOM_CODEGEN_CUDA_HOST_H_
#define POLYLOOM_CODEGEN_CUDA_HOST_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "codegen/c/prelude.h"
#include "codegen/cuda/module.h"
#include "codegen/library/weights.h"
#include "sdfg/sdfg.h"

namespace polyloom::cuda {

struct HostFunction {
  std::string text;
  // Whether calls with equal sizes and pointers all launch the same.
  bool is_replayable = true;
  bool calls_vendors = false;
};

// Prints the C function `name`, which takes a `pl_call*` and launches the work
// of a lowered graph, and adds its kernels to `module`.
//
// The host runs the lets outside maps, and the loops and branches that have a
// kernel or a library node inside. Any other node becomes a kernel. Behind the
// last node that can raise a fault, it calls pl_send_faults.
absl::StatusOr<HostFunction> PrintHost(const Sdfg& sdfg, std::string_view name,
                                       const library::WeightsFile& weights,
                                       c::Prelude& prelude, Module& module);

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_HOST_H_
