#ifndef POLYLOOM_COMPILER_PROFILE_PROFILE_H_
#define POLYLOOM_COMPILER_PROFILE_PROFILE_H_

// Where the time goes, and how far each kernel is from the machine's limits.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/profile/clock.h"
#include "compiler/profile/count_work.h"
#include "compiler/profile/instrumented.h"
#include "compiler/profile/machine.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The least time that some work takes on a machine.
struct Limit {
  double compute_seconds = 0;
  double memory_seconds = 0;

  double seconds() const { return std::max(compute_seconds, memory_seconds); }
  bool IsMemory() const { return memory_seconds > compute_seconds; }
};

// A kernel's part in one call of the program.
struct KernelProfile {
  size_t number = 0;
  // Of the top-level node of the optimized graph that it is, or is in.
  size_t position = 0;
  std::string function;  // In the generated source.
  std::vector<SourceLocation> sources;
  std::vector<std::string> results;  // The containers that it writes.
  int64_t calls = 0;
  int64_t tasks = 1;   // That threads may share in a call.
  double seconds = 0;  // The median.
  // The part of that time in which the average thread works.
  double busy = 0;
  CountedWork work;
  Limit limit;

  double Fraction() const {
    return seconds > 0 ? limit.seconds() / seconds : 0;
  }
};

struct Profile {
  std::string name;
  Machine machine;
  std::vector<double> seconds;  // Of each call of the program, sorted.
  std::vector<KernelProfile> kernels;
  std::vector<Visit> visits;  // Of one call.
  std::vector<Array> inputs;
};

struct ProfileOptions {
  std::string name;
  // For how long calls are timed. There are at least three.
  double seconds = 2;
  size_t first_number = 0;  // Of the kernels.
  Clock clock = SteadySeconds;
};

// Builds and times `optimized`, a result of Optimize() with `compile`.
absl::StatusOr<Profile> ProfileGraph(const Sdfg& optimized,
                                     const CompileOptions& compile,
                                     const Machine& machine,
                                     const InputsFor& inputs_for,
                                     const ProfileOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROFILE_PROFILE_H_
