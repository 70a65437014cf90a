#ifndef POLYLOOM_PASSES_GPU_PRODUCT_TILE_H_
#define POLYLOOM_PASSES_GPU_PRODUCT_TILE_H_

#include <cstdint>

#include "targets/gpu.h"

namespace polyloom::gpu {

// A batch of matrix products, at typical sizes.
struct ProductSize {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  int64_t element_bytes = 4;
  bool suits_matrix_instruction = false;
};

// All sizes are powers of two.
struct ProductTile {
  // The results of a block, and the terms that it stages at a time.
  int64_t rows;
  int64_t columns;
  int64_t depth;
  // The results that a thread keeps in registers.
  int64_t thread_rows;
  int64_t thread_columns;
  // Among how many blocks the terms of one result are divided.
  int64_t parts = 1;
  bool uses_matrix_instruction = false;

  int64_t Threads() const {
    return rows / thread_rows * (columns / thread_columns);
  }
};

// The fastest under a model of arithmetic, loads, latency and whole waves of
// blocks. Large tiles reuse more; small ones and parts fill the device.
ProductTile ChooseProductTile(const ProductSize& size, const GpuTarget& target,
                              bool may_split);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PRODUCT_TILE_H_
