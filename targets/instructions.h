#ifndef POLYLOOM_TARGETS_INSTRUCTIONS_H_
#define POLYLOOM_TARGETS_INSTRUCTIONS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "sdfg/dtype.h"
#include "targets/cpu.h"

namespace polyloom {

// One step of a contraction, as a machine takes it: `k` terms for each of `n`
// neighbouring results of one row. It means the contraction's own tasklet at
// those points, whatever the semiring.
struct Instruction {
  std::string_view name;
  int64_t n = 1;
  // Each of several terms goes to a partial result of its own, which reorders
  // the reduction.
  int64_t k = 1;
  // In cycles, on a core of the last ten years.
  double cycles = 0.5;
  double latency = 4;
  double merge_cycles = 0;  // To make one result of its partial ones.
};

// The instructions that accumulate in `dtype`. The first suits any contraction.
std::vector<Instruction> InstructionsOf(const Target& target, DType dtype);

}  // namespace polyloom

#endif  // POLYLOOM_TARGETS_INSTRUCTIONS_H_
