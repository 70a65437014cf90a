// The checksum of a weights file is the sum of those of its parts, where
// `offset` is a multiple of 8. Zeros add nothing, and a change within any 8
// aligned bytes changes it.
#include <stdint.h>

static inline uint64_t pl_checksum(const char* part, int64_t size,
                                   int64_t offset) {
  uint64_t sum = 0;
  for (int64_t i = 0; i < size; i += 8) {
    uint64_t word = 0;
    if (size - i >= 8) {
      __builtin_memcpy(&word, part + i, 8);
    } else {
      __builtin_memcpy(&word, part + i, size - i);
    }
    word *= 2 * (offset + i) + 1;
    sum += word ^ word >> 32;
  }
  return sum;
}
