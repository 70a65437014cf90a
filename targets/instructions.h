#ifndef POLYLOOM_TARGETS_INSTRUCTIONS_H_
#define POLYLOOM_TARGETS_INSTRUCTIONS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "sdfg/dtype.h"
#include "sdfg/scalar.h"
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
  int64_t registers = 1;    // That a vector of an operand takes.
};

// A term that takes a word of each operand: see sdfg/words.h.
struct Dot {
  ScalarOp op;
  DType a;
  DType b;
  DType sum;
  double cycles;
  double latency;
  int64_t registers = 1;

  int64_t k() const { return ByteSize(sum) / ByteSize(a); }
};

std::vector<Dot> DotsOf(const Target& target);

// The instructions that accumulate in `dtype` what the operation `term` gives.
// The first suits any contraction.
std::vector<Instruction> InstructionsOf(const Target& target, DType dtype,
                                        ScalarOp term);

}  // namespace polyloom

#endif  // POLYLOOM_TARGETS_INSTRUCTIONS_H_
