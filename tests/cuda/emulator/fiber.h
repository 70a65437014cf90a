#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_FIBER_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_FIBER_H_

// Stacks that take turns on one thread. swapcontext would make a system call at
// each turn.

namespace polyloom::emulator {

// A suspended fiber is the stack pointer under its saved registers.
using Fiber = void*;

// A fiber that will run `function`, which must not return, below `top`.
Fiber StartFiber(char* top, void (*function)());

// Suspends the caller into `from`, and resumes `to`.
extern "C" __attribute__((visibility("hidden"))) void SwitchFiber(Fiber* from,
                                                                  Fiber to);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_FIBER_H_
