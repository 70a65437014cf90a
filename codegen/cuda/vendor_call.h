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
  explicit VendorCalls(c::Function& function) : function_(function) {}

  bool has_any() const { return uses_cublaslt_ || uses_cudnn_; }

  // Fails unless `node` has one of the forms of sdfg/ops/dense_forms.h.
  absl::Status Print(const LibraryNode& node);

  // What has to precede the function. It is empty if nothing was printed.
  std::string Runtime() const;

 private:
  c::Function& function_;
  bool uses_cublaslt_ = false;
  bool uses_cudnn_ = false;
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_VENDOR_CALL_H_
