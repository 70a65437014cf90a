#ifndef POLYLOOM_CODEGEN_CUDA_MODULE_H_
#define POLYLOOM_CODEGEN_CUDA_MODULE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "codegen/c/code.h"
#include "codegen/c/prelude.h"
#include "codegen/cuda/options.h"
#include "sdfg/sdfg.h"
#include "targets/tensor_map.h"

namespace polyloom::cuda {

// How the host starts a kernel.
struct Launch {
  int kernel = 0;  // Its position in the module.
  SymInt blocks;
  // The arguments, in this order.
  std::vector<TensorMap> tensor_maps;
  std::vector<ContainerId> containers;
  std::vector<Symbol> symbols;
};

// The kernels of one file. Those that differ only in names are printed once.
class Module {
 public:
  // The kernels' names start with `prefix`.
  Module(Options options, std::string prefix);

  // Adds a node of a lowered graph. Fails if it is beyond the GPU's limits.
  absl::StatusOr<Launch> Add(const Sdfg& sdfg, const Node& node);

  // Adds a kernel that takes the arena, and traps if a fault has been raised.
  // Returns its position.
  int AddTrap(const Sdfg& sdfg);

  // What the kernels are to be compiled for, as in "sm_80" or "sm_90a".
  std::string Architecture() const;
  // CUDA C++ without includes, for nvcc and for NVRTC.
  std::string DeviceSource() const;
  // The same without the graph's names and locations, for comparisons.
  std::string AnonymousSource() const;
  // The host's runtime, and `pl_the_module` for it.
  std::string HostSource() const;
  // One file for nvcc: the kernels, then `host`, which holds HostSource().
  std::string Standalone(std::string_view host) const;

  const Options& options() const { return options_; }

 private:
  Options options_;
  std::string prefix_;
  c::Prelude prelude_;
  std::string kernels_;
  bool is_specific_ = false;
  c::Writer table_{2};
  // The position of each kernel, by its anonymous text.
  absl::flat_hash_map<std::string, int> positions_;
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_MODULE_H_
