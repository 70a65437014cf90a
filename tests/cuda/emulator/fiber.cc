#include "tests/cuda/emulator/fiber.h"

namespace polyloom::emulator {

// Saves the registers that the System V ABI has a callee keep.
__attribute__((naked)) void SwitchFiber(Fiber* /*from*/, Fiber /*to*/) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov %rsi, %rsp;"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

Fiber StartFiber(char* top, void (*function)()) {
  constexpr int kSavedRegisters = 6;
  auto** words = reinterpret_cast<void**>(top);
  words[-1] = nullptr;  // Where `function` finds a return address.
  words[-2] = reinterpret_cast<void*>(function);
  return static_cast<void*>(words - 2 - kSavedRegisters);
}

}  // namespace polyloom::emulator
