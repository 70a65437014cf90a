#ifndef POLYLOOM_CODEGEN_OPENMP_GENERATE_H_
#define POLYLOOM_CODEGEN_OPENMP_GENERATE_H_

#include <string>

#include "absl/status/statusor.h"
#include "codegen/openmp/weights.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

struct Options {
  // The library's functions are named after it, as far as C allows.
  std::string name = "model";
  // Keeps the order and the rounding of floating-point operations.
  bool strict = false;
  // The number of threads until a caller sets it. 0 leaves it to OpenMP.
  int threads = 0;
};

// A library with the interface of docs/c-interface.md.
struct LibrarySource {
  std::string source;  // Self-contained GNU C17.
  std::string header;
  WeightsFile weights;
  // The name under which the library expects `weights` beside it.
  std::string weights_file;
};

// Prints a valid graph. Fails if it has a library node, a temporary without a
// place in the arena, or locals too large for a thread's stack.
absl::StatusOr<LibrarySource> Generate(const Sdfg& sdfg,
                                       const Options& options = {});

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_GENERATE_H_
