#ifndef POLYLOOM_CODEGEN_OPENMP_SPLICE_H_
#define POLYLOOM_CODEGEN_OPENMP_SPLICE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/c/prelude.h"
#include "codegen/library/routine.h"
#include "sdfg/call_contract.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

// Those that matter to loops, and that gcc and Clang can both test for.
inline constexpr std::string_view kSpliceFeatures[] = {
    "sse4.2", "avx",     "avx2",     "fma",      "bmi",
    "bmi2",   "avx512f", "avx512vl", "avx512bw", "avx512dq"};

struct SpliceOptions {
  library::FileScope scope;
  // Of the CPU to compile for, in LLVM's spelling.
  std::vector<std::string> cpu_features;
  // Keeps the order of floating-point operations.
  bool strict = false;
  // Whether a multiply-add may round only once.
  bool contracts = false;
  // Those that libmvec may compute, such as "expf".
  std::vector<std::string> vector_functions;
  int threads = 0;            // 0 is OpenMP's number.
  bool borrows_team = false;  // Whether its threads are those of OpenMP.
};

struct CallSite {
  absl::Span<const std::string> arguments;  // Those of the contract.
  int64_t least_work = 0;                   // A call with less declines.
  // A C expression for the number of threads, or else empty.
  std::string_view threads;
};

// Prints graphs as static functions for the very top of someone else's C file.
// The text is GNU C99 for x86-64 Linux.
class Splice {
 public:
  explicit Splice(SpliceOptions options) : options_(std::move(options)) {}

  // Adds a valid graph. Returns a C expression that either runs it and is true,
  // or does nothing and is false.
  absl::StatusOr<std::string> Add(Sdfg sdfg, const CallContract& contract,
                                  const CallSite& site);

  std::string Text() const;

 private:
  SpliceOptions options_;
  c::Prelude prelude_;
  std::string routines_;
  int count_ = 0;
};

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_SPLICE_H_
