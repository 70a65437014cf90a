#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_CHECK_ACCESS_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_CHECK_ACCESS_H_

// Checks each load and store of a kernel. Device code is compiled with the
// hooks of ThreadSanitizer and UndefinedBehaviorSanitizer, which end here.
//
// Two accesses by different threads race if one is a write and no barrier of
// their common block lies between them, whichever happens to run first. Only
// stores of one value to global memory may meet, as those of a flag do.

#include "tests/cuda/emulator/memory.h"

namespace polyloom::emulator {

// What a launch may access besides allocations.
struct LaunchMemory {
  Region stacks;
  Region module;
  Region shared;
};

void BeginLaunch(const LaunchMemory& memory);
void BeginBlock();
// All threads of the block have passed a barrier.
void BeginPhase();
void ResumeThread(int thread);
// Call this on the thread's fiber.
void SuspendThread();

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_CHECK_ACCESS_H_
