#ifndef POLYLOOM_TESTS_GPU_MAPPING_TESTING_H_
#define POLYLOOM_TESTS_GPU_MAPPING_TESTING_H_

#include <string>
#include <string_view>
#include <vector>

#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// So small that graphs which the interpreter can afford fill it.
inline constexpr GpuTarget kSmallGpu{.multiprocessors = 1,
                                     .resident_threads = 512};

struct Trial {
  GpuTarget target = kSmallGpu;
  FloatMode float_mode = FloatMode::kRelaxed;
  // Without this, as with -O0.
  bool optimize = true;
  double tolerance = 0;
  // Values of the symbols to run with, besides their typical ones.
  std::vector<Bindings> sizes;
  bool runs_typical_sizes = true;
  bool raises_fault = false;
  // Without this, only refusals.
  bool wants_all_remarks = false;
};

struct Mapping {
  std::string text;
  int kernels = 0;
  int barriers = 0;
  std::vector<std::string> remarks;
};

// Maps the graph `text`. Expects kernels of the form that the printer takes,
// and the same results as before, also with blocks and threads run backwards.
Mapping Mapped(std::string_view text, const Trial& trial = {});

}  // namespace polyloom::gpu

#endif  // POLYLOOM_TESTS_GPU_MAPPING_TESTING_H_
