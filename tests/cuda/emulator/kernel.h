#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_KERNEL_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_KERNEL_H_

// What compiled device code and the emulator know of one another. Device code
// has no headers, so neither has this.

namespace polyloom::emulator {

struct Index3 {
  unsigned x, y, z;
};

struct Position {
  Index3 thread, block, block_size, grid_size;
};

// Of the thread that is running.
extern Position position;

struct Parameter {
  int size;  // 0 after the last one.
  bool is_pointer;
};

// A module exports one for each kernel, as kernel_NAME.
struct Kernel {
  const char* name;
  // From __launch_bounds__.
  int most_threads;
  const Parameter* parameters;
  void (*function)();
  // Calls `function` with the parameters, each at the start of its word.
  void (*invoke)(void (*function)(), const unsigned long* arguments);
};

// `line` tells one call in the source from another.
void Barrier(int line);
// The `value` of lane `source`, once all the lanes of `mask` have come here.
unsigned long Shuffle(unsigned mask, unsigned long value, int source);
int Lane();
[[noreturn]] void Trap(const char* message);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_KERNEL_H_
