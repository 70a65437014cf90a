#ifndef POLYLOOM_CODEGEN_OPENMP_GENERATE_H_
#define POLYLOOM_CODEGEN_OPENMP_GENERATE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/library/source.h"
#include "codegen/openmp/probe.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

struct Options {
  // The library's functions are named after it, as far as C allows.
  std::string name = "model";
  std::string metadata;
  // Keeps the order and the rounding of floating-point operations.
  bool strict = false;
  // The number of threads until a caller sets it. 0 is OpenMP's number.
  int threads = 0;
  // If set, the library is instrumented, and this gets its probes.
  std::vector<Probe>* probes = nullptr;
};

// Prints a valid graph as GNU C17. Fails if it has a library node, or a
// temporary without a place in the arena.
absl::StatusOr<library::Source> Generate(const Sdfg& sdfg,
                                         const Options& options = {});

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_GENERATE_H_
