#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_CHECK_ACCESS_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_CHECK_ACCESS_H_

// Checks each load and store of a kernel. Device code is compiled with the
// hooks of ThreadSanitizer and UndefinedBehaviorSanitizer, which end here.
//
// Two accesses by different threads race if one is a write and no barrier of
// their common block lies between them, whichever happens to run first. Only
// stores of one value to global memory may meet, as those of a flag do.

#include <cstddef>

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

// For the models of instructions.
void CheckRead(const void* address, size_t size);
void CheckWrite(const void* address, size_t size);
// A word that wgmma reads. Whoever has stored it must have run a fence since.
void CheckFencedRead(const void* address);
// Bytes that the copy engine writes, which no thread's history shows.
void CheckIsShared(const void* address, size_t size);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_CHECK_ACCESS_H_
