#ifndef POLYLOOM_PASSES_TARGET_H_
#define POLYLOOM_PASSES_TARGET_H_

#include <cstdint>

#include "sdfg/dtype.h"

namespace polyloom {

// All that the passes know of the machine. The defaults suit any AVX2 core.
struct Target {
  int64_t vector_bytes = 32;
  int64_t vector_registers = 16;
  // The data caches of one core.
  int64_t l1_bytes = int64_t{32} << 10;
  int64_t l2_bytes = int64_t{256} << 10;

  int64_t Lanes(DType dtype) const { return vector_bytes / ByteSize(dtype); }
};

// What a transformation may do to floating-point results.
enum class FloatMode : uint8_t {
  // Reorder reductions, move constant factors into weights, and approximate
  // exp. NaN, infinity, signed zero and casts keep their meaning.
  kRelaxed,
  // Nothing: the source's order and rounding stay.
  kStrict,
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TARGET_H_
