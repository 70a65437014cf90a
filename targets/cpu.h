#ifndef POLYLOOM_TARGETS_CPU_H_
#define POLYLOOM_TARGETS_CPU_H_

#include <cstdint>

#include "sdfg/dtype.h"

namespace polyloom {

// What multiplies four pairs of bytes in each lane, and adds the products.
enum class ByteDots : uint8_t {
  kNone,
  kInTwoSteps,  // pmaddwd, on the even bytes and on the odd ones.
  kMixed,       // vpdpbusd.
  kSigned,      // sdot.
};

// All that the passes know of the machine. The defaults suit any AVX2 core.
struct Target {
  int64_t vector_bytes = 32;
  int64_t vector_registers = 16;
  // The data caches of one core.
  int64_t l1_bytes = int64_t{32} << 10;
  int64_t l2_bytes = int64_t{256} << 10;
  ByteDots byte_dots = ByteDots::kInTwoSteps;
  bool has_half_dots = false;  // vdpbf16ps or bfdot.
  bool has_tiles = false;      // AMX, for both kinds of dot products.

  int64_t Lanes(DType dtype) const { return vector_bytes / ByteSize(dtype); }
};

}  // namespace polyloom

#endif  // POLYLOOM_TARGETS_CPU_H_
