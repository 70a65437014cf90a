#ifndef POLYLOOM_CODEGEN_OPENMP_PROBE_H_
#define POLYLOOM_CODEGEN_OPENMP_PROBE_H_

// An instrumented library tells an observer when each thread enters and leaves
// each kernel. The kernels themselves are those of a plain library.

#include <cstdint>
#include <string>
#include <vector>

#include "sdfg/node.h"

namespace polyloom::openmp {

// A place that calls a kernel.
struct Probe {
  const Node* node = nullptr;  // In the graph that was printed.
  std::string function;
  std::string code;  // Equal for kernels that differ only in names.
  std::vector<Symbol> symbols;
};

// `kernel` is the position of a probe. `symbols` has the values of its symbols
// on entry, and is null on exit.
using Observer = void(void* context, int32_t thread, int32_t kernel,
                      const int64_t* symbols);

// The library's function that sets the observer, or with null removes it.
inline constexpr char kObserveFunction[] = "polyloom_observe";
using Observe = void(Observer* observer, void* context);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_PROBE_H_
