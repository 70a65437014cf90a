#ifndef POLYLOOM_PASSES_CONTRACTION_TILE_SIZES_H_
#define POLYLOOM_PASSES_CONTRACTION_TILE_SIZES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "sdfg/dtype.h"
#include "targets/cpu.h"

namespace polyloom {

// A reduction, seen as rows x columns results of `depth` terms each, `batches`
// times over. The columns run along the lanes.
struct ReductionShape {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  DType dtype = DType::kFloat32;
  // Whether each term is a value of the row times a value of the column.
  bool is_contraction = false;
  // Whether the columns' values are weights, of which each batch has its own.
  bool has_weights = false;
};

struct TileSizes {
  // The results that stay in registers while their terms are added up.
  int64_t rows = 1;
  int64_t vectors = 1;
  int64_t columns = 1;  // `vectors` times the lanes.
  // The columns whose operand stays in the L2 cache while all rows pass by.
  int64_t block_columns = 1;
  // The rows that pass by all weights before the next rows start, or 0 for all.
  // Threads that own rows find most inputs in their own caches, layer after
  // layer.
  int64_t band_rows = 0;

  // What a chooser calls the tile, as in "6x2".
  std::string Name() const;
};

// The most rows of `vectors` that the registers hold.
int64_t MostTileRows(int64_t vectors, const Target& target);

// The best tile of each width, the best first.
std::vector<TileSizes> RankTileSizes(const ReductionShape& shape,
                                     const Target& target);
TileSizes ChooseTileSizes(const ReductionShape& shape, const Target& target);

// The time that it takes in those tiles, with its operands in the caches.
double ReductionCycles(const ReductionShape& shape, const Target& target);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_TILE_SIZES_H_
