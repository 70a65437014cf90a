#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_VENDOR_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_VENDOR_H_

// What the stand-ins for cuBLASLt and cuDNN share.

#include <cuda.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tests/cuda/emulator/memory.h"

namespace polyloom::emulator {

// The types of elements.
enum class Number : uint8_t { kFloat16, kBfloat16, kFloat32, kFloat64 };

// Calls `function` with a zero of that type.
template <typename Function>
auto WithType(Number type, Function function) {
  switch (type) {
    case Number::kFloat16:
      return function(_Float16{});
    case Number::kBfloat16:
      return function(__bf16{});
    case Number::kFloat32:
      return function(0.0F);
    default:
      return function(0.0);
  }
}

// The type of sums and factors.
template <typename T>
using Wide = std::conditional_t<sizeof(T) == sizeof(double), double, float>;

// An operand as the multiplier gets it. TF32 keeps 10 bits of the fraction.
template <typename T>
Wide<T> Operand(T value, bool is_tf32) {
  if constexpr (std::is_same_v<T, float>) {
    const uint32_t dropped = is_tf32 ? (1 << 13) - 1 : 0;
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~dropped);
  }
  return static_cast<Wide<T>>(value);
}

// Neither library promises to keep a NaN.
template <typename T>
T Relu(T value) {
  return value > 0 ? value : 0;
}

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
