#ifndef POLYLOOM_CODEGEN_CUDA_ASYNC_COPIES_H_
#define POLYLOOM_CODEGEN_CUDA_ASYNC_COPIES_H_

#include <vector>

#include "codegen/c/function.h"
#include "sdfg/node.h"
#include "targets/tensor_map.h"

namespace polyloom::cuda {

// Prints a kernel's copies to shared memory, and what waits for them.
class AsyncCopies {
 public:
  explicit AsyncCopies(c::Function& function) : function_(function) {}

  // All threads of a kernel with bulk copies start with this.
  void DeclareRing();
  // A map of Schedule::kAsync or Schedule::kBulk.
  void PrintCopy(const Map& map, const Bindings& bindings);
  void PrintSync(const Sync& sync);

  // The kernel has to take these as pl_map_0, pl_map_1 and so on.
  const std::vector<TensorMap>& tensor_maps() const { return tensor_maps_; }

 private:
  c::Writer& out();

  c::Function& function_;
  std::vector<TensorMap> tensor_maps_;
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_ASYNC_COPIES_H_
