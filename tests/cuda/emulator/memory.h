#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_MEMORY_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_MEMORY_H_

// Device memory. The address that a caller gets faults on the host; the bytes
// lie elsewhere, and only copies and kernels reach them.

#include <cuda.h>

#include <cstddef>
#include <cstdint>

namespace polyloom::emulator {

// Fresh memory is filled with this, which is NaN in every float type.
inline constexpr int kPoison = 0xFF;

// The latest accesses to a location, for finding races. See check_access.cc.
struct History {
  uint64_t write = 0;
  uint64_t read = 0;
};

// A range that kernels may access, with a history for each of its bytes.
struct Region {
  char* bytes = nullptr;
  size_t size = 0;
  History* history = nullptr;
  CUdevice device = 0;  // Of an allocation.

  bool Holds(const void* address, size_t count) const {
    const size_t offset = reinterpret_cast<uintptr_t>(address) -
                          reinterpret_cast<uintptr_t>(bytes);
    return offset <= size && count <= size - offset;
  }
};

// Zeroed address space, which takes memory only where it is touched.
void* Reserve(size_t size, bool is_accessible = true);

CUresult Allocate(size_t size, CUdeviceptr* address);
CUresult Free(CUdeviceptr address);
size_t AllocationCount();

// The bytes behind a device address, or null if it is none. They need not be
// allocated.
char* Translate(CUdeviceptr address);
// The same, but null unless `size` bytes from there lie in one allocation.
char* Translate(CUdeviceptr address, size_t size);

// The allocation in or next to which translated bytes lie, or null.
const Region* AllocationNear(const void* bytes);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_MEMORY_H_
