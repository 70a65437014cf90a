#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_GRID_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_GRID_H_

// Runs a kernel: the blocks one after the other, and each thread on a fiber of
// its own up to its next barrier or shuffle. Both orders are seeded.

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tests/cuda/emulator/kernel.h"
#include "tests/cuda/emulator/memory.h"

namespace polyloom::emulator {

inline constexpr int kMostThreads = 1024;
// With cuFuncSetAttribute, on sm_90.
inline constexpr size_t kMostSharedBytes = size_t{227} * 1024;

struct Launch {
  const Kernel* kernel;
  // The module's own variables and constants.
  Region module;
  Index3 grid;
  Index3 block;
  size_t shared_bytes;
  // With pointers translated.
  std::vector<uint64_t> arguments;
};

// Stops at the first fault, and describes it on standard error.
CUresult RunGrid(const Launch& launch);

// The rest is for the fiber of a thread.

int ThreadNumber();
// Until another thread wakes it.
void Sleep();
// The threads run before the caller goes on.
void Wake(const std::vector<int>& threads);
// The inverse of SharedAddress().
char* SharedAt(unsigned address);
// Lets the block's other threads run first.
void Yield();

// Ends the kernel of the calling fiber.
[[noreturn]] void Fault(CUresult error, std::string_view message);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_GRID_H_
