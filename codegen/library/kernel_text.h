#ifndef POLYLOOM_CODEGEN_LIBRARY_KERNEL_TEXT_H_
#define POLYLOOM_CODEGEN_LIBRARY_KERNEL_TEXT_H_

// How the printers spell the definition of a kernel, and how to find it again,
// also in a C file that it has been spliced into. No text of a model's can
// start a line, so none is taken for one.

#include <string_view>
#include <vector>

namespace polyloom::library {

// Each starts a line, which ends with the kernel's name and its "(". The first
// line that is only "}" ends the definition.
inline constexpr std::string_view kCpuKernelStart =
    "__attribute__((noinline)) static void ";
inline constexpr std::string_view kGpuKernelStart =
    "extern \"C\" __global__ void ";

struct KernelText {
  std::string_view name;
  std::string_view definition;  // Whole lines.
};

// In order. They point into `source`.
std::vector<KernelText> FindKernels(std::string_view source);

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_KERNEL_TEXT_H_
