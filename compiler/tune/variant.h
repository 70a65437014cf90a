#ifndef POLYLOOM_COMPILER_TUNE_VARIANT_H_
#define POLYLOOM_COMPILER_TUNE_VARIANT_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/choices.h"
#include "sdfg/node.h"

namespace polyloom {

// A program, built with one set of choices.
struct Variant {
  struct Kernel {
    std::string code;
    std::vector<SourceLocation> sources;

    bool operator==(const Kernel&) const = default;
  };

  std::vector<Kernel> kernels;
  // Calls it once, and gives the seconds of each kernel.
  std::function<absl::StatusOr<std::vector<double>>()> time;
};

// Fails if the program cannot be built that way, or gives wrong results.
using BuildVariant = std::function<absl::StatusOr<Variant>(const Chooser&)>;

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_TUNE_VARIANT_H_
