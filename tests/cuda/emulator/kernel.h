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
  // Calls `function` with the parameters, each at the start of a word.
  void (*invoke)(void (*function)(), const unsigned long* arguments);
};

// `line` tells one call in the source from another.
void Barrier(int line);
// The `value` of lane `source`, once all the lanes of `mask` have come here.
unsigned long Shuffle(unsigned mask, unsigned long value, int source);
int Lane();
[[noreturn]] void Trap(const char* message);

// The rest runs beside the threads, and takes effect as late as it may.

unsigned SharedAddress(const void* pointer);

// cp.async of 16 bytes, or of zeros if `from` is null.
void StartCopy(void* to, const void* from);
// Closes a group first.
void WaitForCopies(int groups_left);
// fence.proxy.async.
void FenceShared();

// mbarrier, and the copy engine.
void InitBarrier(const void* barrier, int arrivals);
void Arrive(const void* barrier);
void ExpectBytes(const void* barrier, int bytes);
void WaitForPhase(const void* barrier, unsigned parity);
void StartBoxCopy(void* to, const void* map, const void* barrier,
                  const int* corner, int rank);

// A thread's share of a wgmma.
struct GroupProduct {
  float* sums[2];  // Of its upper and its lower row.
  int width;
  bool is_bfloat16;
  bool is_transposed[2];
  unsigned long descriptors[2];
  // Whether it has the terms of those rows here, and no descriptor for them.
  bool has_rows;
  unsigned short rows[2][16];
};

void BeginProducts();
void StartProduct(const GroupProduct& product);
void EndProducts();
void WaitForProducts(int groups_left);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_KERNEL_H_
