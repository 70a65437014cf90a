#ifndef POLYLOOM_CODEGEN_CUDA_VENDOR_CALL_H_
#define POLYLOOM_CODEGEN_CUDA_VENDOR_CALL_H_

#include <string>

#include "absl/status/status.h"
#include "codegen/c/function.h"
#include "sdfg/node.h"

namespace polyloom::cuda {

// Prints the library nodes of a host function as calls of cuBLASLt and cuDNN.
class VendorCalls {
 public:
  VendorCalls(c::Function& function, bool allows_tf32)
      : function_(function), allows_tf32_(allows_tf32) {}

  // Fails unless `node` has one of the forms of sdfg/ops/dense_forms.h.
  absl::Status Print(const LibraryNode& node);

  // What has to precede the function. It is empty if nothing was printed.
  std::string Runtime() const;

 private:
  c::Function& function_;
  bool allows_tf32_;
  bool uses_cublaslt_ = false;
  bool uses_cudnn_ = false;
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_VENDOR_CALL_H_
