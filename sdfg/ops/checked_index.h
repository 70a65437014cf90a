#ifndef POLYLOOM_SDFG_OPS_CHECKED_INDEX_H_
#define POLYLOOM_SDFG_OPS_CHECKED_INDEX_H_

#include <cstdint>

#include "sdfg/builder/tensor.h"

namespace polyloom {

// What a source language makes of a negative index.
enum class Negative : uint8_t { kRefused, kFromEnd };

// The int64 positions that the integers `index` name along an axis of `size`.
// A call fails if one is out of range.
Tensor CheckedIndex(const Tensor& index, const SymInt& size, Negative negative);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_CHECKED_INDEX_H_
