#ifndef POLYLOOM_BENCHMARKS_TIME_PROGRAM_H_
#define POLYLOOM_BENCHMARKS_TIME_PROGRAM_H_

#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "benchmark/benchmark.h"
#include "compiler/program.h"

namespace polyloom {

// Wall time, since the work is on several threads.
inline void InMilliseconds(benchmark::Benchmark* benchmark) {
  benchmark->UseRealTime()->Unit(benchmark::kMillisecond);
}

// Times warm calls of `program` on seeded inputs.
inline void TimeProgram(benchmark::State& state,
                        const absl::StatusOr<Program>& program) {
  if (!program.ok()) {
    state.SkipWithError(program.status().ToString());
    return;
  }
  std::vector<Array> inputs = program->RandomInputs(/*seed=*/1);
  std::vector<Array> outputs = program->Run(absl::MakeSpan(inputs)).value();
  for ([[maybe_unused]] const auto iteration : state) {
    CHECK_OK(program->Run(absl::MakeSpan(inputs), absl::MakeSpan(outputs)));
  }
}

}  // namespace polyloom

#endif  // POLYLOOM_BENCHMARKS_TIME_PROGRAM_H_
