#ifndef POLYLOOM_PASSES_GPU_PRODUCT_TILE_H_
#define POLYLOOM_PASSES_GPU_PRODUCT_TILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "passes/gpu/fragments.h"
#include "targets/gpu.h"

namespace polyloom::gpu {

// A batch of matrix products, at typical sizes.
struct ProductSize {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  // Of the widest of the sums and the factors.
  int64_t element_bytes = 4;
  // The type in which a matrix instruction may take both factors.
  std::optional<DType> operand;
  bool suits_copy_engine = false;
  bool may_split = false;
};

struct ProductTile {
  BlockShape block;
  // The results of a block, and the terms of one step.
  int64_t rows;
  int64_t columns;
  int64_t depth;
  // Among how many blocks the terms of one result are divided.
  int64_t parts = 1;

  // As in "wgmma 128x256x64 on 8 warps, 4 slots by TMA".
  std::string ToString() const;
};

// Under a model of arithmetic, loads, latency and whole waves of blocks. Large
// tiles reuse more; small ones and parts fill the device.
struct RankedTiles {
  ProductTile plain;  // The fastest without a matrix instruction.
  // The few fastest with one, and the fastest of each instruction.
  std::vector<ProductTile> others;
};
RankedTiles RankProductTiles(const ProductSize& size, const GpuTarget& target);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_PRODUCT_TILE_H_
