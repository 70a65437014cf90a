#include "passes/contraction/register_tile.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_form.h"
#include "passes/append.h"
#include "passes/contraction/tile_sizes.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/prefetch.h"
#include "passes/transforms/reindex.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// A 3x3 window.
constexpr int64_t kMaxUnrolledTerms = 9;

// With as many, a last tile that is not full hardly counts.
constexpr int64_t kEnoughRows = 32;
constexpr size_t kTriedTiles = 4;
// With more rows, the first wait for a single block of weights does not count.
constexpr int64_t kRowsThatHideMemory = 512;

enum Statement : uint8_t { kStart, kUpdate, kFinish };

class RegisterTiler {
 public:
  RegisterTiler(Sdfg& sdfg, Reduction reduction, const Dimension& column,
                const ScheduleOptions& options)
      : sdfg_(sdfg),
        options_(options),
        contraction_(MatchContraction(sdfg, reduction.update, options.target)),
        nests_{std::move(reduction.start), std::move(reduction.update),
               std::move(reduction.finish)},
        column_(column) {}

  absl::StatusOr<Body> Run() && {
    ChooseRows();
    OrderTerms();
    ChooseSizes();
    Body body = PackOperands();
    const ContainerId accumulator = AccumulateInTiles();
    ASSIGN_OR_RETURN(
        Body kernel,
        ApplyPlan(sdfg_, nests_, Plan(), {accumulator}, options_.float_mode));
    PrefetchWeights(kernel);
    Append(body, std::move(kernel));
    return body;
  }

 private:
  Nest& update() { return nests_[kUpdate]; }

  // A contraction's rows all become one dimension, so that a tile is full also
  // where an image's lines are short. Elsewhere neighbouring rows share their
  // loads, which needs them in one line.
  void ChooseRows() {
    batches_ = update().Kept();
    std::erase(batches_, column_);
    SortByStride(sdfg_, nests_[kFinish].tasklet.output, batches_);
    Dimensions rows;
    std::optional<Dimension> dynamic;
    for (auto next = batches_.rbegin(); next != batches_.rend(); ++next) {
      if (contraction_ && !Contains(contraction_->rows, *next)) continue;
      if (next->end.AsConstant()) {
        rows.insert(rows.begin(), *next);
      } else if (!dynamic) {
        dynamic = *next;
      }
      if (!contraction_ ||
          (dynamic &&
           Typical(dynamic->end) * TypicalCount(rows) >= kEnoughRows)) {
        break;
      }
    }
    // Only the outermost part may have a symbolic extent.
    if (dynamic) rows.insert(rows.begin(), *dynamic);
    if (rows.empty()) return;
    for (const Dimension& row : rows) std::erase(batches_, row);
    for (Nest& nest : nests_) row_ = Coalesce(nest, rows);
  }

  // The terms follow the operand that is not packed.
  void OrderTerms() {
    terms_ = update().Reduced();
    const std::optional<Memlet> operand =
        contraction_ ? contraction_->row_operand : LargestRead(sdfg_, update());
    if (operand && MayReorder(update(), options_.float_mode)) {
      SortByStride(sdfg_, *operand, terms_);
    }
  }

  void ChooseSizes() {
    const ReductionShape shape{
        .batches = TypicalCount(batches_),
        .rows = Typical(row_.end),
        .columns = Typical(column_.end),
        .depth = TypicalCount(terms_),
        .dtype = update().tasklet.value.dtype(),
        .is_contraction = contraction_.has_value(),
        .has_weights = contraction_ &&
                       sdfg_[contraction_->column_operand.container].role ==
                           Role::kConstant};
    std::vector<Candidate<TileSizes>> tiles;
    for (const TileSizes& tile : RankTileSizes(shape, options_.target)) {
      tiles.push_back({tile.Name(), tile});
    }
    tiles.resize(kTriedTiles);
    const KernelForm form = FormOf(sdfg_, {update()});
    sizes_ = Choose(options_.chooser, "register tile", form, std::move(tiles));
    if (!contraction_ || shape.columns <= sizes_.columns) return;
    const int64_t panels = sizes_.block_columns / sizes_.columns;
    sizes_.block_columns =
        sizes_.columns * Choose<int64_t>(options_.chooser, "cache block", form,
                                         {{"as modelled", panels},
                                          {"double", 2 * panels},
                                          {"half", CeilQuotient(panels, 2)}});
  }

  // A packed operand has one panel for each tile of columns, which the loop
  // over terms reads from end to end. One that is read just once, as in a
  // matrix-vector product, has a panel for each vector: memory serves several
  // streams faster than one.
  Body PackOperands() {
    Body copies;
    for (const Memlet& operand : update().Reads()) {
      if (!PaysToPack(operand)) continue;
      const auto used = [&](Dimensions dimensions) {
        std::erase_if(dimensions, [&](const Dimension& dimension) {
          return !Uses(operand, dimension);
        });
        return CoordinatesOf(dimensions);
      };
      Coordinates panels = used(batches_);

      const int64_t width = Passes() < 2 && contraction_
                                ? sizes_.columns / sizes_.vectors
                                : sizes_.columns;
      panels.push_back(TileNumber(column_, width));
      Append(panels, used(terms_));
      panels.push_back(PlaceInTile(column_, width));
      const Nest copy = PackOperand(sdfg_, update(), operand, panels);
      if (sdfg_[operand.container].role == Role::kConstant) {
        weights_ = copy.tasklet.output.container;
      }
      copies.push_back(ToNode(sdfg_, copy));
    }
    if (contraction_) CoalesceContiguous(sdfg_, update(), terms_);
    return copies;
  }

  bool PaysToPack(const Memlet& operand) {
    if (!Uses(operand, column_) || Uses(operand, row_)) return false;
    const Container& container = sdfg_[operand.container];
    if (container.role == Role::kConstant) return true;
    if (!contraction_) return false;
    // A copy of overlapping windows is many times the size of their image.
    const bool grows =
        ElementsTouched(update(), operand) > Typical(Product(container.shape));
    const bool is_small =
        Typical(container.ByteCount()) <= options_.target.l1_bytes;
    return Stride(sdfg_, operand, column_) != 1 ||
           (!grows && !is_small && Typical(row_.end) > 2 * sizes_.rows);
  }

  // How many full tiles of rows read a block of columns in a row.
  int64_t Passes() const {
    return (sizes_.band_rows > 0 ? sizes_.band_rows : Typical(row_.end)) /
           sizes_.rows;
  }

  // A call uses its weights once, so they come from memory. In a single pass
  // the hardware prefetches better by itself.
  void PrefetchWeights(Body& kernel) const {
    const int64_t rows = Typical(row_.end);
    const int64_t passes = Passes();
    const bool is_one_block =
        sizes_.block_columns >= Typical(column_.end) && batches_.empty();
    if (!contraction_ || !weights_ || passes < 2 ||
        (is_one_block && rows > kRowsThatHideMemory))
      return;
    const int64_t steps = TypicalCount(terms_);
    PrefetchNextBlock(sdfg_, kernel,
                      {.container = *weights_,
                       .block = steps * sizes_.block_columns,
                       .steps = steps,
                       .width = sizes_.columns,
                       .pass = UnusedName(sdfg_, "rows"),
                       .passes = passes});
  }

  // Moves the result to a container that has dimensions for the place in a
  // tile. Those are all that is left of it once it is local.
  ContainerId AccumulateInTiles() {
    Coordinates tiles = CoordinatesOf(batches_);
    Append(
        tiles,
        {TileNumber(row_, sizes_.rows), TileNumber(column_, sizes_.columns),
         PlaceInTile(row_, sizes_.rows), PlaceInTile(column_, sizes_.columns)});
    const Memlet result = nests_[kStart].tasklet.output;
    Memlet accumulator = AddStage(sdfg_, result.container, "tile", tiles);
    nests_[kStart].tasklet.output = accumulator;
    ReplaceRead(nests_[kFinish], result,
                Scalar::Read(accumulator, sdfg_[result.container].dtype));
    accumulator.reduction = update().tasklet.output.reduction;
    update().tasklet.output = accumulator;
    return accumulator.container;
  }

  LoopPlan Plan() const {
    const SymInt full_rows = FloorDiv(row_.end, sizes_.rows) * sizes_.rows;
    const SymInt spare_columns = Mod(column_.end, sizes_.columns);
    const SymInt full_columns = column_.end - spare_columns;
    std::vector<LoopPlan> tiles;
    for (const Predicate& rows : {Less(row_.iterator, full_rows),
                                  LessEqual(full_rows, row_.iterator)}) {
      tiles.push_back(TilePlan(sizes_.columns)
                          .Where(rows && Less(column_.iterator, full_columns)));
      tiles.push_back(
          TilePlan(spare_columns)
              .Where(rows && LessEqual(full_columns, column_.iterator)));
    }

    const Schedule threads = ParallelIfWorthwhile(nests_);
    std::vector<PlannedLoop> loops = LoopsOver(batches_, "batch", threads);
    if (contraction_) {
      loops.push_back(
          {"block", FloorDiv(column_.iterator, sizes_.block_columns), threads});
    }
    SymInt row = row_.iterator;
    if (sizes_.band_rows > 0) {
      // Batches that share their weights are further rows.
      const auto own_weights =
          std::ranges::find_if(batches_, [&](const Dimension& batch) {
            return Uses(contraction_->column_operand, batch);
          });
      loops.insert(loops.begin() + (own_weights - batches_.begin()),
                   {"band", FloorDiv(row, sizes_.band_rows), threads});
      row = Mod(row, sizes_.band_rows);
    }
    loops.push_back({"rows", FloorDiv(row, sizes_.rows),
                     sizes_.band_rows > 0 ? Schedule::kSequential : threads});
    loops.push_back({"panel", FloorDiv(column_.iterator, sizes_.columns),
                     contraction_ ? Schedule::kSequential : threads});
    return LoopPlan::Sequence(std::move(tiles)).In(std::move(loops));
  }

  LoopPlan TilePlan(const SymInt& columns) const {
    const auto on_tile = [&](Statement statement) {
      return VectorLoops(statement, Mod(column_.iterator, sizes_.columns),
                         columns, sizes_.columns / sizes_.vectors,
                         sizes_.vectors)
          .In({{"row", Mod(row_.iterator, sizes_.rows), Schedule::kUnrolled}});
    };
    std::vector<PlannedLoop> terms =
        LoopsOver(terms_, "k", Schedule::kSequential);
    for (size_t i = 0; i < terms.size(); ++i) {
      if (TypicalCount(absl::MakeSpan(terms_).subspan(i)) <=
          kMaxUnrolledTerms) {
        terms[i].schedule = Schedule::kUnrolled;
      }
    }
    return LoopPlan::Sequence({on_tile(kStart),
                               on_tile(kUpdate).In(std::move(terms)),
                               on_tile(kFinish)});
  }

  Sdfg& sdfg_;
  const ScheduleOptions& options_;
  const std::optional<Contraction> contraction_;
  std::vector<Nest> nests_;

  // Every dimension of the update has one of these four roles.
  Dimensions batches_;
  Dimension row_ = MakeDimension("no row", 1);
  const Dimension column_;
  Dimensions terms_;

  TileSizes sizes_;
  std::optional<ContainerId> weights_;  // A packed constant.
};

}  // namespace

absl::StatusOr<Body> TileInRegisters(Sdfg& sdfg, Reduction reduction,
                                     const Dimension& column,
                                     const ScheduleOptions& options) {
  return RegisterTiler(sdfg, std::move(reduction), column, options).Run();
}

}  // namespace polyloom
