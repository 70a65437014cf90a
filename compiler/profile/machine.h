#ifndef POLYLOOM_COMPILER_PROFILE_MACHINE_H_
#define POLYLOOM_COMPILER_PROFILE_MACHINE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/profile/clock.h"

namespace polyloom {

// How fast all threads together read the same `bytes` over and over.
struct Bandwidth {
  double bytes = 0;
  double bytes_per_second = 0;
};

// The roofline.
struct Machine {
  std::string cpu;
  int threads = 1;
  double float32_flops_per_second = 0;
  double float64_flops_per_second = 0;
  // By rising size. The last is that of the memory.
  std::vector<Bandwidth> bandwidths;

  // For data of any size, interpolated.
  double BytesPerSecond(double bytes) const;
};

// Measures this machine in about half a second, with the instructions of
// `options.cpu` and on `options.threads`.
absl::StatusOr<Machine> MeasureMachine(const CompileOptions& options,
                                       const Clock& clock = SteadySeconds);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROFILE_MACHINE_H_
