#ifndef POLYLOOM_CODEGEN_OPENMP_KERNEL_H_
#define POLYLOOM_CODEGEN_OPENMP_KERNEL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "codegen/c/function.h"
#include "sdfg/node.h"

namespace polyloom::openmp {

// The leading dimensions of a map that threads share. They form a box.
absl::Span<const Dimension> SharedDimensions(const Node& node);

// The number of points in that box.
SymInt SharedIterations(const Node& node);

// A local that is too large for the stack, and lies in its thread's arena.
struct ArenaLocal {
  ContainerId id;
  int64_t offset;
};

// A function that runs one node on one thread. It takes the free containers and
// symbols of its c::Function, then `locals`, and then, if the node has shared
// dimensions, the first iteration to run and the end.
struct Kernel {
  std::string text;  // The parameters and the body.
  std::vector<ArenaLocal> locals;
  int64_t local_bytes = 0;
};

Kernel PrintKernel(c::Function& function, const Node& node);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_KERNEL_H_
