#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_VENDOR_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_VENDOR_H_

// What the stand-ins for cuBLASLt and cuDNN share.

#include <cuda.h>

#include <bit>
#include <cstddef>
#include <cstdint>

#include "tests/cuda/emulator/memory.h"

namespace polyloom::emulator {

// An operand as the multiplier gets it. TF32 keeps 10 bits of the fraction.
inline float Operand(float value, bool is_tf32) {
  const uint32_t dropped = is_tf32 ? (1 << 13) - 1 : 0;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~dropped);
}
inline double Operand(double value, bool /*is_tf32*/) { return value; }

// The `count` elements at a device address, or null.
template <typename T>
T* Elements(const void* address, int64_t count) {
  return reinterpret_cast<T*>(
      Translate(reinterpret_cast<CUdeviceptr>(address), count * sizeof(T)));
}

inline bool IsScratch(const void* address, size_t size) {
  return size == 0 ||
         (reinterpret_cast<uintptr_t>(address) % 256 == 0 &&
          Elements<char>(address, static_cast<int64_t>(size)) != nullptr);
}

template <typename Status, typename T>
Status Destroy(const T* object) {
  delete object;
  return {};
}

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_VENDOR_H_
