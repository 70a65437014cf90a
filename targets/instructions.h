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
// neighbouring results of `m` rows. It means the contraction's own tasklet at
// those points, whatever the semiring. Several terms reorder the reduction.
//
// With several rows it is a matrix instruction. A map repeats it: after loops
// over terms come the unrolled repeats, and then its row, term and column, of
// Schedule::kMatrix. The rows' operand lies along the terms in memory.
struct Instruction {
  std::string_view name;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  // In cycles, on a core of the last ten years.
  double cycles = 0.5;
  double latency = 4;
  double result_cycles = 0;  // To get a result out of its registers.
  int64_t registers = 1;     // That a vector of an operand takes.

  bool is_matrix() const { return m > 1; }
  // Whether each term goes to a lane of its own.
  bool has_partial_sums() const { return k > 1 && !is_matrix(); }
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
