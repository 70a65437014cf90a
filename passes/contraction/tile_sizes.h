#ifndef POLYLOOM_PASSES_CONTRACTION_TILE_SIZES_H_
#define POLYLOOM_PASSES_CONTRACTION_TILE_SIZES_H_

// How often to repeat an instruction, so that the registers are full.

#include <cstdint>
#include <string>
#include <vector>

#include "sdfg/dtype.h"
#include "targets/cpu.h"
#include "targets/instructions.h"

namespace polyloom {

// A reduction, seen as rows x columns results of `depth` terms each, `batches`
// times over.
struct ReductionShape {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  DType dtype = DType::kFloat32;
  ScalarOp term = ScalarOp::kMul;
  // Whether each term is a value of the row times a value of the column.
  bool is_contraction = false;
  int64_t column_operands = 1;
  // Whether a last tile of any height has to be made of halves.
  bool rows_vary = false;
};

// The results that stay in registers while their terms are added up.
struct TileSizes {
  int64_t rows = 1;
  int64_t vectors = 1;
  Instruction instruction;
  double cycles = 0;  // For the whole shape, with its operands in the caches.

  int64_t columns() const { return vectors * instruction.n; }
  // What a chooser calls the tile, as in "6x2".
  std::string Name() const;
};

// The best tile of each width, the best first.
std::vector<TileSizes> RankTileSizes(const ReductionShape& shape,
                                     const Instruction& instruction,
                                     const Target& target);

// The best tile of the instruction that suits any contraction.
TileSizes ChooseTileSizes(const ReductionShape& shape, const Target& target);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_TILE_SIZES_H_
