#ifndef POLYLOOM_PASSES_CONTRACTION_TILING_H_
#define POLYLOOM_PASSES_CONTRACTION_TILING_H_

// All choices about a contraction: its instruction, its tiles for each level of
// memory, and where its operands are packed.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "passes/contraction/contraction.h"
#include "passes/contraction/tile_sizes.h"
#include "passes/options.h"

namespace polyloom {

enum class Packing : uint8_t {
  kNone,
  kInTask,  // Block by block, into the cache of the thread that uses it.
  kAhead,   // Once for all tasks; for constants, at compile time.
};

struct Tiling {
  TileSizes tile;
  // The columns whose operand stays in the L2 cache while rows pass by.
  int64_t block_columns = 0;
  // The rows of a task, or 0 if each tile of rows is one. Threads that own rows
  // find most inputs in their own caches, layer after layer.
  int64_t band_rows = 0;
  // For each dimension of the terms, how many a tile takes before it leaves the
  // registers, or 0 for all.
  std::vector<int64_t> block_terms;
  // Whether those blocks are tasks of their own.
  bool splits_terms = false;
  Packing columns = Packing::kNone;
  bool packs_rows = false;
  // Whether the epilogue stores vectors that lie along the rows.
  bool transposes_results = false;

  bool BlocksTerms() const;
  // Whether a task holds all its results in memory before their epilogue.
  bool KeepsSums() const;
  // As in "6x16 results stay in registers, columns packed ahead".
  std::string ToString() const;
};

// What the plan around a contraction has settled, if it is one task of that.
struct TaskSizes {
  TileSizes tile;
  int64_t columns = 0;  // The most that it has.
  int64_t terms = 0;
  bool may_be_thin = true;  // Whether few rows deserve a version of their own.
};

// About `limit`, a multiple of `unit`, and dividing `extent` nearly evenly.
int64_t EvenSize(const SymInt& extent, int64_t limit, int64_t unit);

// The shape that tiles are chosen for.
ReductionShape ShapeOf(const Contraction& contraction);

// The tile to take, of those that the model ranks first.
TileSizes ChooseTile(const std::vector<TileSizes>& ranked,
                     const Chooser& chooser, const KernelForm& form);

// A version of a kernel, for when `rows` is at most `most_rows`.
struct Version {
  Tiling tiling;
  SymInt rows;
  std::optional<int64_t> most_rows;
};

// One version, or more where rows vary and few are better off without packing.
// `contraction` has at most one dimension of rows, and its terms in order. It
// has either `ends` or a `task`.
std::vector<Version> ChooseVersions(const Sdfg& sdfg,
                                    const Contraction& contraction,
                                    const std::optional<Ends>& ends,
                                    const std::optional<TaskSizes>& task,
                                    const ScheduleOptions& options);

// The batches that are further rows, in that they share the columns' operands.
Dimensions SharingBatches(const Contraction& contraction);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_TILING_H_
