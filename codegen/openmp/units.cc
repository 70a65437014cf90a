#include "codegen/openmp/units.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "codegen/library/kernel_text.h"

namespace polyloom::openmp {
namespace {

// Each unit reads the declarations again, so a small one would not pay.
constexpr size_t kBytesOfUnit = 100'000;
constexpr size_t kMostUnits = 8;

constexpr std::string_view kSharedStart =
    "__attribute__((noinline, visibility(\"hidden\"))) void ";

}  // namespace

std::vector<std::string> SplitIntoUnits(std::string_view source) {
  const std::vector<library::KernelText> kernels = library::FindKernels(source);
  const size_t count =
      std::min({source.size() / kBytesOfUnit, kMostUnits, kernels.size()});
  if (count < 2) return {std::string(source)};

  const auto start_of = [&](const library::KernelText& kernel) -> size_t {
    return kernel.definition.data() - source.data();
  };
  // All before the first kernel is static.
  std::vector<std::string> units(
      count, std::string(source.substr(0, start_of(kernels.front()))));
  std::string main;
  size_t done = 0;
  for (const library::KernelText& kernel : kernels) {
    const std::string_view function =
        kernel.definition.substr(library::kCpuKernelStart.size());
    absl::StrAppend(&*std::ranges::min_element(units, {}, &std::string::size),
                    kSharedStart, function);
    absl::StrAppend(&main, source.substr(done, start_of(kernel) - done),
                    kSharedStart, function.substr(0, function.find('{')),
                    ";\n");
    done = start_of(kernel) + kernel.definition.size();
  }
  main += source.substr(done);
  units.insert(units.begin(), std::move(main));
  return units;
}

}  // namespace polyloom::openmp
