#include "codegen/library/kernel_text.h"

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"

namespace polyloom::library {

std::vector<KernelText> FindKernels(std::string_view source) {
  constexpr std::string_view kEnd = "\n}\n";
  std::vector<KernelText> kernels;
  for (const std::string_view line : absl::StrSplit(source, '\n')) {
    if (!line.starts_with(kCpuKernelStart) &&
        !line.starts_with(kGpuKernelStart)) {
      continue;
    }
    const std::string_view rest = source.substr(line.data() - source.data());
    const size_t end = rest.find(kEnd);
    if (end == std::string_view::npos) break;
    const std::string_view head = line.substr(0, line.rfind('('));
    kernels.push_back(
        {head.substr(head.rfind(' ') + 1), rest.substr(0, end + kEnd.size())});
  }
  return kernels;
}

}  // namespace polyloom::library
