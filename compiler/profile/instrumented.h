#ifndef POLYLOOM_COMPILER_PROFILE_INSTRUMENTED_H_
#define POLYLOOM_COMPILER_PROFILE_INSTRUMENTED_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "codegen/openmp/probe.h"
#include "compiler/compile.h"
#include "compiler/profile/clock.h"
#include "compiler/program.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// One thread's time in one call of a kernel, from the start of the program.
struct Visit {
  size_t kernel = 0;
  int thread = 0;
  double begin = 0;
  double end = 0;
};

// What one call of a program has done. Vectors of times are by kernel.
struct Recording {
  double total_seconds = 0;
  // Until the next kernel starts, so with the wait for the slowest thread.
  std::vector<double> seconds;
  // The sum over the threads, without their waits.
  std::vector<double> busy_seconds;

  // The rest is empty without Detail::kVisits. For each kernel and each of its
  // calls, the values of its probe's symbols.
  std::vector<std::vector<std::vector<int64_t>>> calls;
  std::vector<Visit> visits;  // The first 100,000 of each thread.
};

enum class Detail : uint8_t { kTimes, kVisits };

// Gives inputs that a program accepts.
using InputsFor =
    std::function<absl::StatusOr<std::vector<Array>>(const Program&)>;

// A program for the CPU with a probe at each kernel, and the arguments for it.
class Instrumented {
 public:
  // `optimized` is a result of Optimize(), and the probes point into it.
  static absl::StatusOr<Instrumented> Build(const Sdfg& optimized,
                                            const CompileOptions& options,
                                            const InputsFor& inputs_for);

  const Program& program() const { return program_; }
  const std::vector<openmp::Probe>& probes() const { return probes_; }
  const std::vector<Array>& inputs() const { return given_; }

  // Every call starts from inputs().
  absl::StatusOr<Recording> Record(const Clock& clock,
                                   Detail detail = Detail::kTimes);

 private:
  Instrumented(Program program, std::vector<openmp::Probe> probes)
      : program_(std::move(program)), probes_(std::move(probes)) {}

  Program program_;
  std::vector<openmp::Probe> probes_;
  openmp::Observe* observe_ = nullptr;
  std::vector<Array> given_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROFILE_INSTRUMENTED_H_
