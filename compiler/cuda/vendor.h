#ifndef POLYLOOM_COMPILER_CUDA_VENDOR_H_
#define POLYLOOM_COMPILER_CUDA_VENDOR_H_

#include "passes/gpu/vendor_calls.h"

namespace polyloom {

// Whether generated code would find `library` in this process.
bool IsInstalled(gpu::VendorLibrary library);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CUDA_VENDOR_H_
