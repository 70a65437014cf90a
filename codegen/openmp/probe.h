#ifndef POLYLOOM_CODEGEN_OPENMP_PROBE_H_
#define POLYLOOM_CODEGEN_OPENMP_PROBE_H_

// An instrumented library tells an observer what each thread does. The kernels
// themselves are those of a plain library.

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

// NOLINTNEXTLINE(performance-enum-size): C passes it as an int32_t.
enum class Event : int32_t {
  kStart,  // The caller is about to hand out a kernel's iterations.
  kEnter,  // A thread starts on some of them.
  kLeave,
};

// `kernel` is the position of a probe. At its start, `symbols` has the values
// of its symbols.
using Observer = void(void* context, Event event, int32_t thread,
                      int32_t kernel, const int64_t* symbols);

// The library's function that sets the observer, or with null removes it.
inline constexpr char kObserveFunction[] = "polyloom_observe";
using Observe = void(Observer* observer, void* context);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_PROBE_H_
