#include "passes/contraction/tiling.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_form.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

constexpr size_t kTriedTiles = 4;

// So that shares are even on any number of threads.
constexpr int64_t kWantedTasks = 64;
constexpr int64_t kLeastTasks = 16;
// In multiply-adds; a few microseconds.
constexpr int64_t kWorkOfATask = 1 << 17;

// Each band of rows reads all weights again, which its arithmetic has to hide.
constexpr int64_t kBandRows = 96;
constexpr int64_t kLeastBandRows = 24;
constexpr int64_t kWeightsPerActivation = 4;
// The same where it packs them again.
constexpr int64_t kPackingBandRows = 512;

// The rows of a tile over this many terms fill about half of an L1 cache.
constexpr int64_t kBlockTerms = 256;
// The hardware prefetches along about this many rows of a matrix at once.
constexpr int64_t kStreams = 32;

// To pack one vector of a column operand, in cycles.
constexpr double kCopyCycles = 3;
constexpr double kTransposeCycles = 4.5;
// What a tile loses on each vector of a large operand that is not packed.
constexpr double kStridedCycles = 1.5;
// With fewer panels in a block, packing a tile's rows costs more than it saves.
constexpr int64_t kPanelsThatPayForRows = 3;

// Whether a tile gets `operand` at the price of a load.
bool IsPlain(const Scalar& operand) {
  return operand.op() == ScalarOp::kRead ||
         (operand.op() == ScalarOp::kNeg && IsPlain(operand.operands()[0]));
}

// A panel is two vectors wide, and each vector keeps its scale and its zero in
// registers.
bool SuitsPanels(const TileSizes& tile) {
  return tile.vectors == 2 || tile.vectors == 4;
}

class Tiler {
 public:
  Tiler(const Sdfg& sdfg, const Contraction& contraction,
        const std::optional<Ends>& ends, const std::optional<TaskSizes>& task,
        const ScheduleOptions& options, std::optional<int64_t> most_rows = {})
      : sdfg_(sdfg),
        contraction_(contraction),
        ends_(ends),
        task_(task),
        options_(options),
        target_(options.target),
        operands_(contraction.FindOperands()),
        shape_(ShapeOf(contraction)),
        rows_(Product(ExtentsOf(contraction.rows))),
        sharing_(PlannedCount(SharingBatches(contraction))),
        bytes_(ByteSize(shape_.dtype)),
        is_for_few_rows_(most_rows.has_value()) {
    for (auto* side : {&operands_.of_row, &operands_.of_column}) {
      std::erase_if(*side, [&](const Scalar& operand) {
        return !UsesAny(operand, contraction.terms);
      });
    }
    if (most_rows) {
      shape_.rows = *most_rows;
      sharing_ = 1;
    } else if (shape_.rows_vary) {
      // Few rows get a version of their own.
      shape_.rows = std::max(
          shape_.rows, RoundUp(std::min(rows_.Bounds().max, 2 * kBandRows), 2));
    }
    ChooseInstruction();
    PreferEnoughPanels();
    ConsiderMatrices();
  }

  Packing packing() const { return tiling_.columns; }
  bool HasWeights() const {
    return contraction_.is_product &&
           std::ranges::all_of(operands_.of_column, [&](const Scalar& operand) {
             return IsConstant(sdfg_, operand);
           });
  }

  Tiling Run() && {
    const KernelForm form = FormOf(sdfg_, {contraction_.update});
    const bool fits_task =
        !is_for_few_rows_ && !tiles_.front().instruction.has_partial_sums();
    tiling_.tile = !task_      ? ChooseTile(tiles_, options_.chooser, form)
                   : fits_task ? task_->tile
                               : tiles_.front();
    tiling_.packs_rows = PaysToPackRows();
    tiling_.transposes_results = PaysToTranspose();
    BlockTerms(MostTermsInRegisters());
    ChooseTasks();
    if (!task_ && PaysToSplitTerms()) {
      tiling_.splits_terms = true;
      tiling_.transposes_results = false;
      BlockTerms(std::max(2 * kBlockTerms, kWorkOfATask / Results()));
      ChooseTasks();
    }
    const int64_t width = tiling_.tile.columns();
    if (!task_ && contraction_.is_product && shape_.columns > width &&
        !tiling_.KeepsSums()) {
      const int64_t panels = tiling_.block_columns / width;
      tiling_.block_columns =
          width * Choose<int64_t>(options_.chooser, "cache block", form,
                                  {{"as modelled", panels},
                                   {"double", 2 * panels},
                                   {"half", CeilQuotient(panels, 2)}});
    }
    return tiling_;
  }

 private:
  const Dimension& column() const { return contraction_.column; }
  const Dimension& inner_term() const { return contraction_.terms.back(); }
  bool IsBox() const { return contraction_.update.guard.always(); }
  bool MayReorder() const {
    return polyloom::MayReorder(contraction_.update, options_.float_mode);
  }
  int64_t Results() const {
    return shape_.batches * shape_.rows * shape_.columns;
  }

  bool AreContiguous(const std::vector<Scalar>& operands,
                     const Dimension& along) const {
    return std::ranges::all_of(operands, [&](const Scalar& operand) {
      return IsContiguous(sdfg_, operand, along);
    });
  }

  // Words count if they lie in one piece.
  bool ArePlain(const std::vector<Scalar>& operands) const {
    return std::ranges::all_of(operands, [&](const Scalar& operand) {
      if (operand.op() != ScalarOp::kJoin) return IsPlain(operand);
      if (IsPlain(WithWideReads(sdfg_, operand))) return true;
      return IsContiguous(sdfg_, operand, inner_term()) &&
             std::ranges::all_of(PostOrder(operand), [](const Scalar& part) {
               return part.op() == ScalarOp::kJoin || part.operands().empty();
             });
    });
  }

  // Whether a panel of a column operand is far from one piece of memory.
  bool AreColumnsScattered() const {
    if (contraction_.has_panels) return false;
    return std::ranges::any_of(operands_.of_column, [&](const Scalar& operand) {
      return std::ranges::any_of(ReadsOf(operand), [&](const Memlet& read) {
        const Container& container = sdfg_[read.container];
        const int64_t stride = Stride(sdfg_, read, inner_term()).value_or(0);
        // A copy of overlapping windows is many times the size of their image.
        const bool grows = ElementsTouched(contraction_.update, read) >
                           Typical(Product(container.shape));
        return !grows &&
               container.ByteCount().Bounds().max > target_.l1_bytes &&
               (std::abs(stride) > 2 * tiles_.front().columns() ||
                column().end.Bounds().max > 2 * tiles_.front().columns());
      });
    });
  }

  // Each way to get at the columns is rated, with the tile that suits it.
  void ChooseInstruction() {
    const std::vector<Instruction> table =
        InstructionsOf(target_, shape_.dtype, shape_.term);
    tiles_ = RankTileSizes(shape_, table.front(), target_);
    if (contraction_.has_panels) {
      std::ranges::stable_partition(tiles_, SuitsPanels);
    }
    if (!contraction_.is_product) return;
    if (HasWeights()) {
      tiling_.columns = Packing::kAhead;
      return;
    }
    if (contraction_.has_panels &&
        AddsDots(contraction_.update.tasklet.value)) {
      return ChooseTilesForGroups();
    }
    const TileSizes best = tiles_.front();
    const bool is_contiguous =
        contraction_.has_panels || AreContiguous(operands_.of_column, column());
    const auto vectors =
        static_cast<double>(CeilQuotient(shape_.columns, best.instruction.n)) *
        static_cast<double>(shape_.depth) *
        static_cast<double>(shape_.batches) / static_cast<double>(sharing_);
    packing_cycles_ =
        vectors * (is_contiguous ? kCopyCycles : kTransposeCycles);
    double least = best.cycles + packing_cycles_;
    tiling_.columns = WhereToPack();
    if (!IsBox()) return;

    // Each pass of a tile evaluates an operand that is not packed again.
    const bool is_plain = ArePlain(operands_.of_column);
    const auto consider = [&](std::vector<TileSizes> tiles, double per_vector) {
      const int64_t passes =
          CeilQuotient(shape_.rows, tiles.front().rows) * sharing_;
      const double cycles =
          tiles.front().cycles + vectors * static_cast<double>(passes) *
                                     (per_vector + (is_plain ? 0 : 1));
      if (cycles > least) return;
      least = cycles;
      tiles_ = std::move(tiles);
      tiling_.columns = Packing::kNone;
    };
    if (is_contiguous) {
      consider(tiles_, AreColumnsScattered() ? kStridedCycles : 0);
    }
    for (const Instruction& instruction : table) {
      if (instruction.has_partial_sums() && MayReorder() &&
          AreContiguous(operands_.of_row, inner_term()) &&
          AreContiguous(operands_.of_column, inner_term())) {
        ReductionShape shape = shape_;
        // Each run of the innermost terms ends in a vector that is not full.
        const int64_t run = PlannedCount({inner_term()});
        shape.depth = shape.depth / run * RoundUp(run, instruction.k);
        consider(RankTileSizes(shape, instruction, target_), 0);
      }
    }
  }

  Packing WhereToPack() const {
    return HasWeights() || (sharing_ > 1 && !contraction_.has_panels)
               ? Packing::kAhead
               : Packing::kInTask;
  }

  // A term is a whole group of codes. Its words are unpacked in registers, once
  // for all rows of a tile, so they are never packed.
  void ChooseTilesForGroups() {
    const Instruction instruction = tiles_.front().instruction;
    tiles_.clear();
    for (const int64_t rows : {4, 6, 8, 2}) {
      tiles_.push_back({std::min(rows, shape_.rows), 2, instruction});
    }
  }

  // A matrix instruction has both operands packed, and its terms padded.
  void ConsiderMatrices() {
    const Instruction matrix =
        InstructionsOf(target_, shape_.dtype, shape_.term).back();
    const auto can_pack = [&](const std::vector<Scalar>& side) {
      return side.size() == 1 && contraction_.CanPack(side[0]) &&
             UsesAny(side[0], {inner_term()});
    };
    if (!matrix.is_matrix() || task_ || !contraction_.is_product || !IsBox() ||
        contraction_.rows.empty() || !can_pack(operands_.of_row) ||
        !can_pack(operands_.of_column)) {
      return;
    }
    ReductionShape shape = shape_;
    const int64_t run = PlannedCount({inner_term()});
    shape.depth = shape.depth / run * RoundUp(run, matrix.k);
    std::vector<TileSizes> tiles = RankTileSizes(shape, matrix, target_);
    const auto row_words = static_cast<double>(
        shape.batches * RoundUp(shape.rows, matrix.m) * shape.depth *
        CeilQuotient(shape.columns, kBlockTerms / 2));
    const double per_word = AreContiguous(operands_.of_row, inner_term())
                                ? kCopyCycles / static_cast<double>(matrix.k)
                                : 1;
    const double in_vectors =
        tiles_.front().cycles +
        (tiling_.columns == Packing::kNone ? 0 : packing_cycles_);
    if (tiles.front().cycles + packing_cycles_ + row_words * per_word >=
        in_vectors) {
      return;
    }
    tiles_ = std::move(tiles);
    tiling_.columns = WhereToPack();
  }

  // One pass over large weights waits for memory in any tile, so a narrower one
  // gives more threads work at no cost.
  void PreferEnoughPanels() {
    if (!(HasWeights() || contraction_.has_panels) ||
        shape_.rows > tiles_.front().rows ||
        shape_.columns * shape_.depth * bytes_ <= target_.l2_bytes) {
      return;
    }
    std::ranges::stable_partition(tiles_, [&](const TileSizes& tile) {
      return tile.vectors > 1 &&
             (!contraction_.has_panels || SuitsPanels(tile)) &&
             shape_.batches * CeilQuotient(shape_.columns, tile.columns()) >=
                 kLeastTasks;
    });
  }

  bool PaysToPackRows() const {
    const TileSizes& tile = tiling_.tile;
    if (!IsBox() || tile.instruction.is_matrix()) return true;
    if (!contraction_.is_product || tile.instruction.has_partial_sums() ||
        shape_.columns <= tile.columns()) {
      return false;
    }
    return !ArePlain(operands_.of_row) ||
           (tiling_.columns == Packing::kInTask &&
            shape_.columns >= kPanelsThatPayForRows * tile.columns() &&
            std::ranges::none_of(contraction_.terms,
                                 [&](const Dimension& term) {
                                   return AreContiguous(operands_.of_row, term);
                                 }));
  }

  // Nothing for no limit. What is packed in a task needs a bound at all sizes.
  std::optional<int64_t> MostTermsInRegisters() const {
    const int64_t blocked = task_ ? task_->terms : kBlockTerms;
    const int64_t most = Product(ExtentsOf(contraction_.terms)).Bounds().max;
    const int64_t fit = target_.l2_bytes / (tiling_.tile.columns() * bytes_);
    if (tiling_.packs_rows) {
      return most > 2 * blocked ? std::optional(blocked) : std::nullopt;
    }
    if (tiling_.columns == Packing::kInTask) {
      if (task_) return blocked;
      // Rows are read from where they lie, which is fastest in long runs.
      return most > fit / 2
                 ? std::optional(std::clamp(fit / 4, blocked, 4 * blocked))
                 : std::nullopt;
    }
    if (!contraction_.is_product || tiling_.tile.instruction.has_partial_sums())
      return {};
    if (tiling_.columns == Packing::kNone && AreColumnsScattered()) {
      return kStreams;
    }
    return shape_.depth > fit && shape_.rows > tiling_.tile.rows
               ? std::optional(blocked)
               : std::nullopt;
  }

  // Short dimensions stay whole, if the order may change; or else inner ones.
  void BlockTerms(std::optional<int64_t> room) {
    const Dimensions& terms = contraction_.terms;
    tiling_.block_terms.assign(terms.size(), 0);
    terms_in_block_ = shape_.depth;
    if (!room) return;
    std::vector<size_t> order(terms.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (MayReorder()) {
      std::ranges::stable_sort(
          order, {}, [&](size_t i) { return terms[i].end.Bounds().max; });
    }
    terms_in_block_ = 1;
    for (const size_t i : order) {
      int64_t size = terms[i].end.Bounds().max;
      if (size > *room + *room / 2) {
        // Whole vectors, for those who read or pack along the terms.
        const int64_t lanes = target_.Lanes(shape_.dtype);
        const bool takes_any =
            *room < lanes &&
            !(tiling_.tile.instruction.is_matrix() && i + 1 == terms.size());
        size = EvenSize(terms[i].end, *room, takes_any ? 1 : lanes);
        tiling_.block_terms[i] = size;
      }
      room =
          tiling_.block_terms[i] > 0 ? 1 : std::max<int64_t>(1, *room / size);
      terms_in_block_ *= size;
    }
  }

  void ChooseTasks() {
    const TileSizes& tile = tiling_.tile;
    if (!contraction_.is_product) return;
    if (task_) {
      tiling_.block_columns = RoundUp(task_->columns, ColumnUnit());
    } else if (tiling_.columns == Packing::kInTask || tiling_.KeepsSums() ||
               tile.instruction.is_matrix()) {
      ChooseTasksThatPack();
    } else {
      tiling_.band_rows = BandRows();
      tiling_.block_columns = tile.columns() * PanelsPerBlock();
    }
  }

  bool PaysToTranspose() const {
    if (!ends_ || !contraction_.is_product || contraction_.rows.empty())
      return false;
    const Memlet& store = ends_->finish.tasklet.output;
    return Stride(sdfg_, store, column()) != 1 &&
           Stride(sdfg_, store, contraction_.rows[0]) == 1 &&
           2 * std::min(shape_.rows, shape_.columns) >=
               target_.Lanes(shape_.dtype);
  }
  int64_t ColumnUnit() const {
    return std::lcm(tiling_.tile.columns(), target_.Lanes(shape_.dtype));
  }
  int64_t Tasks() const {
    const int64_t band = std::max(tiling_.band_rows, tiling_.tile.rows);
    const int64_t block =
        std::max(tiling_.block_columns, tiling_.tile.columns());
    const int64_t parts =
        tiling_.splits_terms ? CeilQuotient(shape_.depth, terms_in_block_) : 1;
    return shape_.batches * parts * CeilQuotient(shape_.rows, band) *
           CeilQuotient(shape_.columns, block);
  }

  // As large as the L2 cache allows, then smaller until there are enough.
  void ChooseTasksThatPack() {
    const int64_t unit = ColumnUnit();
    const int64_t quarter = target_.l2_bytes / 4 / bytes_;
    // Rows that are packed element by element need many columns to pay for it.
    const bool gathers_rows =
        tiling_.packs_rows && IsBox() && !contraction_.rows.empty() &&
        !AreContiguous(operands_.of_row, contraction_.rows[0]) &&
        !AreContiguous(operands_.of_row, inner_term());
    int64_t columns = std::min(
        (gathers_rows ? 2 : 1) * quarter / terms_in_block_, 2 * kBlockTerms);
    int64_t rows =
        tiling_.columns == Packing::kInTask ? kPackingBandRows : 2 * kBandRows;
    if (tiling_.KeepsSums())
      rows = std::min(rows, 2 * quarter / std::max(columns, unit));
    const int64_t least_columns = unit * (tiling_.packs_rows ? 2 : 1);
    while (true) {
      tiling_.block_columns = EvenSize(column().end, columns, unit);
      tiling_.band_rows =
          EvenSize(rows_, rows,
                   std::lcm(tiling_.tile.rows, tiling_.transposes_results
                                                   ? target_.Lanes(shape_.dtype)
                                                   : 1));
      if (Tasks() >= kLeastTasks) return;
      if (gathers_rows && rows > kBandRows) {
        rows /= 2;
      } else if (columns > least_columns) {
        columns = std::max(least_columns, columns / 2);
      } else if (rows > 2 * kBandRows) {
        rows /= 2;
      } else {
        return;
      }
    }
  }

  int64_t BandRows() const {
    const TileSizes& tile = tiling_.tile;
    const int64_t panels = CeilQuotient(shape_.columns, tile.columns());
    if (tiling_.columns == Packing::kNone) return 0;
    if (!rows_.AsConstant()) {
      return 2 * panels < kLeastTasks ? 0 : RoundUp(2 * kBandRows, tile.rows);
    }
    // A power of two, so that the bands of layers of other heights line up.
    const int64_t bands =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(
            std::max(shape_.rows / kBandRows,
                     std::min<int64_t>(2, shape_.rows / kLeastBandRows)))));
    const int64_t activations = shape_.rows * (shape_.depth + shape_.columns);
    if (bands < 2 || bands * shape_.batches * panels < kLeastTasks ||
        shape_.depth * shape_.columns > kWeightsPerActivation * activations) {
      return 0;
    }
    return CeilQuotient(CeilQuotient(shape_.rows, tile.rows), bands) *
           tile.rows;
  }

  int64_t PanelsPerBlock() const {
    const TileSizes& tile = tiling_.tile;
    const int64_t panels = CeilQuotient(shape_.columns, tile.columns());
    const int64_t panel_bytes = terms_in_block_ * tile.columns() * bytes_;
    // Rows that vary may be few.
    const int64_t row_tasks =
        !rows_.AsConstant()
            ? 1
            : shape_.batches *
                  CeilQuotient(shape_.rows,
                               std::max(tiling_.band_rows, tile.rows));
    const int64_t rows =
        tiling_.band_rows > 0 ? tiling_.band_rows : shape_.rows;
    // The next block arrives beside this one. The first arrives late, so blocks
    // are smaller where the rows stay in the cache too.
    const bool rows_fit =
        rows * terms_in_block_ * bytes_ <= target_.l2_bytes / 2;
    const int64_t that_fit = std::max<int64_t>(
        1, target_.l2_bytes / (rows_fit ? 8 : 4) / panel_bytes);
    const int64_t blocks = std::max(CeilQuotient(panels, that_fit),
                                    CeilQuotient(kWantedTasks, row_tasks));
    return CeilQuotient(panels, blocks);
  }

  // The partial results must be few at all sizes.
  bool PaysToSplitTerms() const {
    const auto is_bounded = [](const Dimension& dimension) {
      return dimension.end.Bounds().max == PlannedCount({dimension});
    };
    const int64_t most = Product(ExtentsOf(contraction_.terms)).Bounds().max;
    return contraction_.is_product && MayReorder() &&
           !tiling_.tile.instruction.has_partial_sums() &&
           2 * Tasks() < kLeastTasks &&
           std::ranges::all_of(contraction_.update.Kept(), is_bounded) &&
           most / 4 >= std::max(2 * kBlockTerms, kWorkOfATask / Results());
  }

  const Sdfg& sdfg_;
  const Contraction& contraction_;
  const std::optional<Ends>& ends_;
  const std::optional<TaskSizes>& task_;
  const ScheduleOptions& options_;
  const Target& target_;
  Operands operands_;  // Those that vary with the terms.
  ReductionShape shape_;
  const SymInt rows_;
  int64_t sharing_;
  const int64_t bytes_;
  const bool is_for_few_rows_;

  std::vector<TileSizes> tiles_;
  double packing_cycles_ = 0;  // Of the columns, in each call.
  int64_t terms_in_block_ = 1;
  Tiling tiling_;
};

}  // namespace

bool Tiling::BlocksTerms() const {
  return std::ranges::any_of(block_terms,
                             [](int64_t size) { return size > 0; });
}

bool Tiling::KeepsSums() const {
  return tile.instruction.has_partial_sums() || transposes_results ||
         (BlocksTerms() && !splits_terms);
}

std::string Tiling::ToString() const {
  return absl::StrCat(
      tile.rows, "x", tile.columns(), " results stay in registers",
      tile.instruction.k > 1 ? absl::StrCat(" as ", tile.instruction.name, "s")
                             : "",
      columns == Packing::kAhead    ? ", columns packed ahead"
      : columns == Packing::kInTask ? ", columns packed in blocks"
                                    : "",
      packs_rows ? ", rows packed" : "",
      splits_terms    ? ", terms divided among threads"
      : BlocksTerms() ? ", terms in blocks"
                      : "");
}

int64_t EvenSize(const SymInt& extent, int64_t limit, int64_t unit) {
  limit = std::max(unit, limit / unit * unit);
  const std::optional<int64_t> known = extent.AsConstant();
  if (!known) return limit;
  return RoundUp(CeilQuotient(*known, CeilQuotient(*known, limit)), unit);
}

ReductionShape ShapeOf(const Contraction& contraction) {
  const int64_t operands = std::ranges::count_if(
      contraction.FindOperands().of_column, [&](const Scalar& operand) {
        return UsesAny(operand, contraction.terms);
      });
  const bool rows_vary = !Product(ExtentsOf(contraction.rows)).AsConstant();
  const int64_t rows = PlannedCount(contraction.rows);
  // Remainders of sizes that vary favour no tile.
  const auto whole = [](int64_t size, int64_t unit) {
    return size < unit / 2 ? size : RoundUp(size, unit);
  };
  const int64_t columns = PlannedCount({contraction.column});
  return {.batches = PlannedCount(contraction.batches),
          .rows = rows_vary ? whole(rows, 24) : rows,
          .columns = contraction.column.end.AsConstant() ? columns
                                                         : whole(columns, 192),
          .depth = PlannedCount(contraction.terms),
          .dtype = contraction.update.tasklet.value.dtype(),
          .term = contraction.update.tasklet.value.op(),
          .is_contraction = contraction.is_product,
          .column_operands = contraction.is_product ? operands : 1,
          .rows_vary = rows_vary};
}

TileSizes ChooseTile(const std::vector<TileSizes>& ranked,
                     const Chooser& chooser, const KernelForm& form) {
  std::vector<Candidate<TileSizes>> tiles;
  for (size_t i = 0; i < kTriedTiles; ++i) {
    tiles.push_back({ranked[i].Name(), ranked[i]});
  }
  return Choose(chooser, "register tile", form, std::move(tiles));
}

std::vector<Version> ChooseVersions(const Sdfg& sdfg,
                                    const Contraction& contraction,
                                    const std::optional<Ends>& ends,
                                    const std::optional<TaskSizes>& task,
                                    const ScheduleOptions& options) {
  Tiler many(sdfg, contraction, ends, task, options);
  std::vector<Version> versions;
  const SymInt rows = Product(ExtentsOf(contraction.rows));
  const SymInt all_rows =
      rows * Product(ExtentsOf(SharingBatches(contraction)));
  const auto add_if_unpacked = [&](const SymInt& count, int64_t most) {
    Tiler few(sdfg, contraction, ends, task, options, most);
    if (most < count.Bounds().min || few.packing() != Packing::kNone) {
      return false;
    }
    versions.push_back({std::move(few).Run(), count, most});
    return true;
  };
  // A step of decoding would repeat its row, and wait for that arithmetic.
  if (contraction.has_panels && !rows.AsConstant()) add_if_unpacked(rows, 1);
  if (many.packing() != Packing::kNone && !many.HasWeights() &&
      (!task || task->may_be_thin)) {
    for (const int64_t most : {48, 32, 24, 16, 12, 8, 4}) {
      if (add_if_unpacked(all_rows, most)) break;
    }
  }
  versions.push_back({std::move(many).Run()});
  return versions;
}

Dimensions SharingBatches(const Contraction& contraction) {
  const std::vector<Scalar> operands = contraction.FindOperands().of_column;
  Dimensions batches = contraction.batches;
  std::erase_if(batches, [&](const Dimension& batch) {
    return std::ranges::any_of(operands, [&](const Scalar& operand) {
      return UsesAny(operand, {batch});
    });
  });
  return batches;
}

}  // namespace polyloom
