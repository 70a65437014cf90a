#ifndef POLYLOOM_CODEGEN_OPENMP_SPLICE_H_
#define POLYLOOM_CODEGEN_OPENMP_SPLICE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/c/prelude.h"
#include "codegen/library/routine.h"
#include "sdfg/call_contract.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

struct SpliceOptions {
  library::FileScope scope;
  // Of the CPU to compile for, in LLVM's spelling.
  std::vector<std::string> cpu_features;
  // Keeps the order and the rounding of floating-point operations.
  bool strict = false;
  int threads = 0;  // 0 leaves it to OpenMP.
  // A call with less work declines.
  int64_t least_work = 0;
};

// Prints graphs as static functions for the very top of someone else's C file.
// The text is GNU C99 for x86-64, with or without OpenMP.
class Splice {
 public:
  explicit Splice(SpliceOptions options) : options_(std::move(options)) {}

  // Adds a valid graph. Returns a C expression that, with `arguments` as those
  // of the contract, either runs it and is true, or does nothing and is false.
  absl::StatusOr<std::string> Add(Sdfg sdfg, const CallContract& contract,
                                  absl::Span<const std::string> arguments);

  std::string Text() const;

 private:
  SpliceOptions options_;
  c::Prelude prelude_;
  std::string routines_;
  int count_ = 0;
};

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_SPLICE_H_
