#include "compiler/cuda/vendor.h"

#include <dlfcn.h>

namespace polyloom {

// The names are those of cublaslt.c and cudnn.c in codegen/cuda/runtime.
bool IsInstalled(gpu::VendorLibrary library) {
  const auto loads = [](const char* name) {
    return dlopen(name, RTLD_LAZY) != nullptr;
  };
  if (library == gpu::VendorLibrary::kCudnn) return loads("libcudnn.so.9");
  return loads("libcublasLt.so.13") || loads("libcublasLt.so.12");
}

}  // namespace polyloom
