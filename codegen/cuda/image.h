#ifndef POLYLOOM_CODEGEN_CUDA_IMAGE_H_
#define POLYLOOM_CODEGEN_CUDA_IMAGE_H_

#include <string>
#include <string_view>

namespace polyloom::cuda {

// Compiled kernels, as the driver loads them.
struct Image {
  std::string cubin;
  std::string ptx;
};

// Defines the C arrays `prefix`cubin and `prefix`ptx.
std::string PrintImage(const Image& image, std::string_view prefix);

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_IMAGE_H_
