#ifndef POLYLOOM_PASSES_GPU_VENDOR_CALLS_H_
#define POLYLOOM_PASSES_GPU_VENDOR_CALLS_H_

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

enum class VendorLibrary : uint8_t { kCublasLt, kCudnn };

struct VendorOptions {
  // Asked only for a library that might be chosen.
  std::function<bool(VendorLibrary)> may_use = [](VendorLibrary) {
    return false;
  };
  // Of multiply-adds. A smaller product gains more from a fused epilogue than
  // from a library's kernel.
  int64_t least_work = int64_t{1} << 28;
  // Whether the libraries may round float32 operands to TF32.
  bool tf32_products = false;
  bool tf32_convolutions = false;
  // Whether they may apply a ReLU. Neither promises to keep a NaN there.
  bool applies_relu = false;
};

// Expands all library nodes, as ExpandLibraryNodes does, except that large
// matrix products and convolutions at the top level become calls in one of the
// forms of sdfg/ops/dense_forms.h, on the halves that their operands have been
// widened from, if any. Maps around such a call copy the operands that a
// library cannot read where they lie. A call takes as much of its epilogue as
// the library can do. Other calls stay if the caller `keeps` them.
//
// Each layer is a decision of the kind "library", between "own" and "cuBLASLt"
// or "cuDNN". Its size gives the default.
absl::Status ExpandForVendorLibraries(
    Sdfg& sdfg, const VendorOptions& vendor, const Options& options = {},
    const std::function<bool(const Node&)>& keeps = {});

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_VENDOR_CALLS_H_
