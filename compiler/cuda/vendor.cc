#include "compiler/cuda/vendor.h"

#include "compiler/cuda/find_library.h"

namespace polyloom {

// The names are those of cublaslt.c and cudnn.c in codegen/cuda/runtime.
bool IsInstalled(gpu::VendorLibrary library) {
  return (library == gpu::VendorLibrary::kCudnn
              ? LoadNvidiaLibrary({"libcudnn.so.9"})
              : LoadNvidiaLibrary({"libcublasLt.so.13", "libcublasLt.so.12"}))
      .ok();
}

}  // namespace polyloom
