#include "passes/contraction/tiled_contraction.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/contraction/axis.h"
#include "passes/contraction/matrix_kernel.h"
#include "passes/contraction/pack.h"
#include "passes/contraction/pack_ahead.h"
#include "passes/contraction/prefetch_block.h"
#include "passes/contraction/schedule.h"
#include "passes/contraction/sums.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/polyhedral/projection.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A 3x3 window.
constexpr int64_t kMaxUnrolledTerms = 9;
constexpr size_t kLongEpilogue = 12;
constexpr int64_t kMostVectorsSideBySide = 4;

Predicate ConditionsThat(const Predicate& predicate, const auto& holds) {
  std::vector<SymInt> conditions;
  std::ranges::copy_if(predicate.conditions(), std::back_inserter(conditions),
                       holds);
  return Predicate(conditions);
}

// An axis of results. Where its extent varies, so does the size of its last
// tile, which therefore runs as units.
Axis ResultAxis(const Dimension& whole, const std::string& stem, int64_t block,
                int64_t repeats, int64_t lanes) {
  const int64_t half =
      whole.end.AsConstant() || repeats % 2 != 0 ? 1 : repeats / 2;
  return {whole,
          stem,
          {block, repeats * lanes, lanes > 1 ? lanes : half, lanes > 1}};
}

Axis RowAxis(const Contraction& contraction, const Tiling& tiling) {
  const Dimension whole = contraction.rows.empty() ? MakeDimension("no row", 1)
                                                   : contraction.rows.front();
  const TileSizes& tile = tiling.tile;
  if (!tile.instruction.is_matrix()) {
    return ResultAxis(whole, "row", tiling.band_rows, tile.rows, 1);
  }
  return {whole,
          "row",
          {tiling.band_rows, tile.rows, tile.instruction.m, false, true}};
}

Axis ColumnAxis(const Contraction& contraction, const Tiling& tiling) {
  const TileSizes& tile = tiling.tile;
  if (!tile.instruction.is_matrix()) {
    return ResultAxis(contraction.column, "column", tiling.block_columns,
                      tile.vectors, tile.instruction.n);
  }
  return {
      contraction.column,
      "column",
      {tiling.block_columns, tile.columns(), tile.instruction.n, true, true}};
}

// Some tiles of an axis, with the loops that are unrolled in their registers.
struct TileKind {
  Predicate filter;
  Dimensions around;
  Dimensions inside;
  // Whether the tile's last vector is to be told from the whole ones.
  bool ends_short = false;
  int64_t repeats = 1;  // That are inside, and have any point.
};

std::vector<TileKind> TileKinds(const Axis& axis) {
  const Dimensions both = {axis.repeat, axis.place};
  const Predicate is_full = ForAll(axis.Exists(), both);
  std::vector<TileKind> kinds = {
      {is_full, {}, both, false, Typical(axis.repeat.end)}};
  const std::optional<int64_t> known = axis.whole.end.AsConstant();
  for (const Predicate& last : Complement(is_full)) {
    kinds.push_back(
        known
            ? TileKind{last,
                       {},
                       both,
                       *known % axis.sizes.unit != 0,
                       CeilQuotient(*known % axis.sizes.tile, axis.sizes.unit)}
            : TileKind{last,
                       Scheduled({axis.repeat}, Schedule::kSequential),
                       {axis.place}});
  }
  return kinds;
}

class TiledContraction {
 public:
  TiledContraction(Sdfg& sdfg, Contraction contraction,
                   std::optional<Ends> ends, const Tiling& tiling,
                   const ScheduleOptions& options)
      : sdfg_(sdfg),
        contraction_(std::move(contraction)),
        ends_(std::move(ends)),
        tiling_(tiling),
        options_(options),
        dtype_(update().tasklet.value.dtype()),
        lanes_(options.target.Lanes(dtype_)),
        threads_(ends_ ? ParallelIfWorthwhile({update()})
                       : Schedule::kSequential),
        padding_(MayReorder(update(), options.float_mode) ? Padding::kZero
                                                          : Padding::kNaN),
        rows_(RowAxis(contraction_, tiling)),
        columns_(ColumnAxis(contraction_, tiling)) {}

  absl::StatusOr<Body> Run() && {
    if (IsMatrix()) PadTerms(contraction_, tiling_.tile.instruction.k);
    ASSIGN_OR_RETURN(Body body, PackAhead(sdfg_, contraction_, tiling_,
                                          threads_, packed_ahead_));
    CutTerms();
    ASSIGN_OR_RETURN(const Scalar term, PackInTasks());
    const std::optional<Ends> merge =
        tiling_.splits_terms ? SplitTerms() : std::optional<Ends>();
    ASSIGN_OR_RETURN(const LoopPlan plan, Accumulate(term));
    ASSIGN_OR_RETURN(Body kernel,
                     ApplyPlan(sdfg_, nests_, plan, locals_,
                               options_.float_mode, options_.remarks));
    Append(body, std::move(kernel));
    if (ends_ && !IsThreaded(threads_))
      options_.remarks.Missed(Topic::kParallel, update().location,
                              "too little work for threads");
    if (merge) {
      ASSIGN_OR_RETURN(kernel,
                       ScheduleContraction(sdfg_, *merge_, *merge, options_));
      Append(body, std::move(kernel));
    }
    return body;
  }

 private:
  Nest& update() { return contraction_.update; }
  Memlet Result() {
    Memlet result = update().tasklet.output;
    result.reduction.reset();
    return result;
  }
  Memlet Merging(Memlet target) {
    target.reduction = update().tasklet.output.reduction;
    return target;
  }
  Scalar Read(const Memlet& memlet) const {
    return Scalar::Read(memlet, dtype_);
  }
  Scalar NeutralValue() {
    return Scalar::Of(Neutral(*update().tasklet.output.reduction, dtype_));
  }

  // The loops of tasks and of blocks, and the tile's own.
  void CutTerms() {
    const Dimensions& terms = contraction_.terms;
    for (size_t i = 0; i < terms.size(); ++i) {
      const int64_t k = i + 1 == terms.size() && IsDotProduct()
                            ? tiling_.tile.instruction.k
                            : 1;
      Axis& axis = terms_.emplace_back(
          terms[i], absl::StrCat("k", i),
          Axis::Sizes{tiling_.BlocksTerms() ? tiling_.block_terms[i] : 0, k, k,
                      k > 1});
      term_blocks_.push_back(axis.block);
      steps_.push_back(axis.tile);
    }
    // Setting a last word apart would cost a loop in each run of a few steps.
    if (!contraction_.full_words.always() && !IsDotProduct() &&
        steps_.back().end.Bounds().max <= kMaxUnrolledTerms) {
      steps_.back().schedule = Schedule::kUnrolled;
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (Product(ExtentsOf(absl::MakeSpan(steps_).subspan(i))).Bounds().max <=
              kMaxUnrolledTerms &&
          !IsDotProduct()) {
        steps_[i].schedule = Schedule::kUnrolled;
      }
    }
    for (const Axis& axis : terms_)
      exact_[axis.whole.iterator.name] = axis.Index();
    for (const Axis* axis : {&rows_, &columns_}) {
      exact_[axis->whole.iterator.name] = axis->Index();
    }

    // A block of weights serves all batches that share it before the next does.
    const Dimensions sharing = SharingBatches(contraction_);
    Dimensions own = contraction_.batches;
    for (const Dimension& batch : sharing) std::erase(own, batch);
    tasks_ = !contraction_.is_product ? contraction_.batches
             : sharing.empty()
                 ? Joined({{rows_.block}, own, {columns_.block}})
                 : Joined({own, {columns_.block}, sharing, {rows_.block}});
    if (tiling_.splits_terms) Append(tasks_, std::exchange(term_blocks_, {}));
    blocks_ = Joined({tasks_, term_blocks_});
    in_block_ = ForAny(rows_.Exists() && columns_.Exists(),
                       Joined({TileLoops(), {rows_.tile, columns_.tile}}));
    for (const Axis& axis : terms_) {
      // Results without any terms are still finished.
      if (axis.sizes.block == 0) continue;
      in_block_ = in_block_ && ForAny(axis.Exists(), {axis.tile, axis.place});
    }
  }

  bool IsDotProduct() const {
    return tiling_.tile.instruction.has_partial_sums();
  }
  bool IsMatrix() const { return tiling_.tile.instruction.is_matrix(); }
  Dimensions TileLoops() const {
    return {rows_.repeat, rows_.place, columns_.repeat, columns_.place};
  }

  // The points of the domain, seen along `dropped`, where it is no box.
  absl::StatusOr<Predicate> Footprint(const Dimensions& dropped) {
    if (update().guard.always()) return Predicate();
    ASSIGN_OR_RETURN(const Predicate shadow,
                     Project(update().dimensions, update().guard, dropped));
    const auto is_sloped = [&](const SymInt& condition) {
      return std::ranges::count_if(update().dimensions,
                                   [&](const Dimension& d) {
                                     return UsesAny(condition, {d});
                                   }) > 1;
    };
    return Substitute(ConditionsThat(shadow, is_sloped), exact_);
  }

  size_t Add(Dimensions dimensions, Predicate guard, Tasklet tasklet,
             const Predicate& mask = {}) {
    Nest& nest =
        nests_.emplace_back(Plain(std::move(dimensions)), std::move(tasklet),
                            update().location, std::move(guard));
    if (!mask.always()) nest.condition = Scalar::Holds(mask);
    return nests_.size() - 1;
  }

  // A container that each run of its innermost loops has for itself.
  Memlet Local(Memlet stage) {
    sdfg_[stage.container].role = Role::kLocal;
    locals_.push_back(stage.container);
    return stage;
  }

  // Returns the term as a tile computes it, at padded points too.
  absl::StatusOr<Scalar> PackInTasks() {
    Scalar term = update().tasklet.value;
    const Operands operands = contraction_.FindOperands();
    const auto pack = [&](const Scalar& operand, const Axis& side,
                          const Axis& other, Dimensions outer,
                          std::vector<LoopPlan>& plans) -> absl::Status {
      ASSIGN_OR_RETURN(Predicate footprint, Footprint({other.whole}));
      Pack made = PackOperand(
          sdfg_,
          {Substitute(operand, exact_), std::move(footprint), padding_,
           std::move(outer), in_block_, side, terms_, update().location,
           contraction_.has_panels && &side == &columns_,
           Substitute(contraction_.full_words, exact_)},
          lanes_);
      Local(made.packed.memlet());
      plans.push_back(made.copy.AddTo(nests_));
      term = Replaced(term, operand, made.packed);
      return absl::OkStatus();
    };
    for (const Scalar& operand : operands.of_column) {
      const std::vector<Memlet> reads = ReadsOf(operand);
      if (!reads.empty() &&
          std::ranges::count(packed_ahead_, reads[0].container) > 0) {
        streamed_ = Substitute(reads[0], exact_);
      } else if (tiling_.columns == Packing::kInTask &&
                 contraction_.CanPack(operand)) {
        RETURN_IF_ERROR(pack(operand, columns_, rows_, blocks_, column_packs_));
        streamed_ = Substitute(reads[0], exact_);
      } else if (IsDotProduct() && contraction_.CanPack(operand)) {
        streamed_ = Substitute(reads[0], exact_);
      } else if (columns_.sizes.is_vector) {
        term =
            Replaced(term, operand, Padded(operand, columns_.Mask(), padding_));
      }
    }
    for (const Scalar& operand : operands.of_row) {
      if (!tiling_.packs_rows || !contraction_.CanPack(operand)) continue;
      RETURN_IF_ERROR(pack(operand, rows_, columns_,
                           Joined({blocks_, {rows_.tile}}), row_packs_));
    }
    // What is not a lane pads by repeating its last point, at no cost.
    Bindings padded = exact_;
    for (const Axis* axis : {&rows_, &columns_}) {
      if (!axis->is_padded || axis->sizes.is_vector) continue;
      padded[axis->whole.iterator.name] =
          Min(axis->Index(), axis->whole.end - 1);
    }
    return Substitute(term, padded);
  }

  // Each block of terms stores partial results. Returns the ends that their
  // merge gets.
  Ends SplitTerms() {
    Dimensions parts;
    for (const Axis& axis : terms_) Append(parts, Plain({axis.block}));
    const Dimensions kept =
        Plain(Joined({contraction_.batches, {rows_.whole, columns_.whole}}));
    const Memlet partial = AddStage(sdfg_, Result().container, "part",
                                    CoordinatesOf(Joined({parts, kept})));
    merge_ = {Nest{Joined({kept, parts}),
                   {Merging(Result()), Read(partial)},
                   update().location},
              contraction_.batches,
              contraction_.rows,
              columns_.whole,
              parts,
              false};
    Ends whole = *ends_;
    ends_->start.tasklet.value = NeutralValue();
    ends_->finish.tasklet = {partial, Read(Result())};
    ends_->finish.location = update().location;
    return whole;
  }

  // A tile of results starts, takes its terms and ends in registers.
  // Where terms come in blocks, sums wait in memory between them.
  absl::StatusOr<LoopPlan> Accumulate(const Scalar& term) {
    std::optional<Sums> kept;
    std::vector<LoopPlan> task;
    Memlet sums = Substitute(Result(), exact_);
    // Whether a tile takes its sums from their first value to their last.
    const bool is_whole =
        ends_ && !IsDotProduct() && Plain(term_blocks_).empty();
    if (ends_ && tiling_.KeepsSums()) {
      kept = KeepSums(sdfg_, *ends_, tasks_, rows_, columns_, lanes_,
                      tiling_.transposes_results, padding_);
      sums = Local(kept->of_tile);
      if (!is_whole) task.push_back(kept->start.AddTo(nests_));
    }
    const bool continues_sums =
        !is_whole && !MayReorder(update(), options_.float_mode);
    ASSIGN_OR_RETURN(results_, Footprint(contraction_.terms));
    const Predicate is_result = rows_.Mask() && columns_.Mask() && results_;

    // The order of blocks is that of a strict sum's terms.
    const Dimensions points = Joined(
        {term_blocks_, tasks_, {rows_.tile, columns_.tile}, TileLoops()});
    const Dimensions partial = {terms_.back().place};
    const Predicate in_domain = in_block_ && rows_.Domain() &&
                                columns_.Domain() &&
                                ForAny(results_, TileLoops());
    const Memlet registers =
        Local(AddStage(sdfg_, Result().container, "tile",
                       CoordinatesOf(Joined({points, partial}))));
    load_ =
        Add(Joined({points, partial}), in_domain,
            {registers,
             is_whole ? Padded(Substitute(ends_->start.tasklet.value, exact_),
                               is_result, padding_)
             : continues_sums ? Padded(Read(sums), is_result, padding_)
                              : NeutralValue()});

    // Terms that only some results of a tile have run under masks.
    ragged_ = Substitute(ConditionsThat(update().guard,
                                        [&](const SymInt& condition) {
                                          return UsesAny(condition,
                                                         contraction_.terms);
                                        }),
                         exact_) &&
              terms_.back().Mask();
    Predicate in_terms =
        in_domain && ForAny(ragged_, Joined({TileLoops(), partial}));
    for (const Axis& axis : terms_) in_terms = in_terms && axis.Domain();
    step_ = Add(Joined({points, steps_, partial}), in_terms,
                {Merging(registers), term}, ragged_);

    Nest store{.tasklet = {is_whole || continues_sums ? sums : Merging(sums),
                           Read(registers)},
               .location = update().location};
    if (ends_ && !kept) {
      store = ends_->finish;
      ReplaceRead(store, Result(), Read(registers));
    }
    store_ =
        Add(Joined({points, partial}), in_domain,
            Substitute(store.tasklet, exact_), kept ? Predicate() : is_result);
    nests_[store_].location = store.location;
    for (const size_t nest : {load_, step_, store_}) {
      nests_[nest].shares_loops = continues_sums;
    }
    task.push_back(PlanBlocks());
    if (kept) task.push_back(kept->finish.AddTo(nests_));
    return Around(Scheduled(tasks_, threads_), InOrder(std::move(task)));
  }

  // All of a task but its ends.
  LoopPlan PlanBlocks() {
    const bool tiles_are_tasks = ends_ && tiling_.band_rows == 0;
    const auto loop = [&](const Dimension& tiles, bool is_shared) {
      return Scheduled({tiles}, is_shared ? threads_ : Schedule::kSequential);
    };
    row_packs_.push_back(
        Around(loop(columns_.tile, !contraction_.is_product),
               ForTileKinds([&](const TileKind& rows, const TileKind& columns) {
                 const auto at_edges = [&](size_t nest) {
                   return SetApart(ForAll(results_, TileLoops()),
                                   OnTile(nest, rows, columns));
                 };
                 return InOrder({at_edges(load_),
                                 IsMatrix() ? PlanMatrices(rows, columns)
                                            : PlanTerms(rows, columns),
                                 at_edges(store_)});
               })));
    column_packs_.push_back(Around(loop(rows_.tile, tiles_are_tasks),
                                   InOrder(std::move(row_packs_))));
    return Around(term_blocks_, InOrder(std::move(column_packs_)));
  }

  LoopPlan ForTileKinds(const auto& plan_tile) const {
    std::vector<LoopPlan> plans;
    for (const TileKind& rows : TileKinds(rows_)) {
      for (const TileKind& columns : TileKinds(columns_)) {
        plans.push_back(Around(Joined({rows.around, columns.around}),
                               plan_tile(rows, columns))
                            .Where(rows.filter && columns.filter));
      }
    }
    return InOrder(std::move(plans));
  }

  bool HasLongEpilogue() const {
    return columns_.sizes.is_vector &&
           std::has_single_bit(static_cast<uint64_t>(columns_.sizes.tile)) &&
           columns_.sizes.tile <= kMostVectorsSideBySide * lanes_ &&
           PostOrder(nests_[store_].tasklet.value).size() >= kLongEpilogue;
  }

  LoopPlan OnTile(size_t nest, const TileKind& rows,
                  const TileKind& columns) const {
    Dimensions inner = columns.inside;
    const Dimension partial = terms_.back().place;
    if (Contains(nests_[nest].dimensions,
                 Scheduled({partial}, Schedule::kSequential)[0])) {
      inner.push_back(partial);
    }
    LoopPlan row = Around(inner, LoopPlan::Run(nest));
    if (nest == store_ && HasLongEpilogue() && columns.inside.size() == 2 &&
        !columns.ends_short && inner.size() == 2) {
      // One long vector runs its parts step by step, which hides their latency.
      row = LoopPlan::Run(nest).In(
          {{"lane", columns_.InTile(), Schedule::kVector}});
    }
    return Around(
        IsMatrix() ? Scheduled(rows.inside, Schedule::kSequential)
                   : rows.inside,
        columns.ends_short
            ? SetApart(ForAll(columns_.Exists(), {columns_.place}), row)
            : row);
  }

  LoopPlan PlanMatrices(const TileKind& rows, const TileKind& columns) const {
    const auto loops_of = [](const Axis& axis, const TileKind& kind) {
      return MatrixSide{axis, kind.around.empty() ? kind.repeats : 0};
    };
    LoopPlan leaf = LoopPlan::Run(step_);
    leaf.kernel = MatrixKernel(sdfg_, nests_[step_], loops_of(rows_, rows),
                               loops_of(columns_, columns), terms_,
                               tiling_.tile.instruction.k);
    return leaf;
  }

  // Those that move on with each step.
  std::vector<Memlet> PanelsRead() const {
    std::vector<Memlet> reads;
    for (const Memlet& read : contraction_.update.Reads()) {
      if (Uses(read, contraction_.column) &&
          Uses(read, contraction_.terms.back())) {
        reads.push_back(Substitute(read, exact_));
      }
    }
    return reads;
  }

  // The terms that the whole tile has, between those that begin late or end
  // early for some of its results.
  LoopPlan PlanTerms(const TileKind& rows, const TileKind& columns) const {
    // Unrolled steps know their padding anyway.
    const Predicate full_words =
        steps_.back().schedule == Schedule::kUnrolled
            ? Predicate()
            : Substitute(contraction_.full_words, exact_);
    const Predicate whole = ForAll(
        ragged_ && full_words, Joined({TileLoops(), {terms_.back().place}}));
    const auto rises = [&](const SymInt& condition) {
      return Coefficient(condition, steps_.back().iterator.name) > 0;
    };
    const Predicate has_begun = ConditionsThat(whole, rises);
    const LoopPlan step = OnTile(step_, rows, columns);
    std::vector<LoopPlan> parts;
    for (const Predicate& early : Complement(has_begun)) {
      parts.push_back(Around(steps_, step).Where(early));
    }
    std::vector<LoopPlan> main;
    // Where rows vary, their last tile may be the only one.
    const bool may_be_only_pass =
        !rows.around.empty() ||
        rows_.whole.end.Bounds().max <= rows_.sizes.tile;
    if (streamed_ && tiling_.columns == Packing::kAhead && may_be_only_pass) {
      main.push_back(
          PrefetchAlongPanels(sdfg_, step_, {*streamed_}, columns_, 1));
    } else if (contraction_.is_product && streamed_) {
      main = PrefetchNextBlock(sdfg_, step_, *streamed_, rows_, columns_,
                               terms_, tiling_.columns == Packing::kAhead,
                               contraction_.terms_in_word);
    }
    if (contraction_.has_panels && tiling_.columns == Packing::kNone &&
        !AddsDots(contraction_.update.tasklet.value)) {
      main.push_back(
          PrefetchAlongPanels(sdfg_, step_, PanelsRead(), columns_, 2));
    }
    main.push_back(step);
    parts.push_back(Around(steps_, InOrder(std::move(main))).Where(whole));
    for (const Predicate& late :
         Complement(ConditionsThat(whole, std::not_fn(rises)))) {
      parts.push_back(Around(steps_, step).Where(has_begun && late));
    }
    return InOrder(std::move(parts));
  }

  Sdfg& sdfg_;
  Contraction contraction_;
  std::optional<Ends> ends_;
  const Tiling& tiling_;
  const ScheduleOptions& options_;
  const DType dtype_;
  const int64_t lanes_;
  const Schedule threads_;
  const Padding padding_;

  const Axis rows_;
  const Axis columns_;
  std::vector<Axis> terms_;
  Bindings exact_;  // The contraction's iterators, in those of the axes.
  Dimensions tasks_;
  Dimensions term_blocks_;  // Within a task.
  Dimensions blocks_;       // Both.
  Dimensions steps_;
  Predicate in_block_;
  // What the domain asks of a result, and of a term, beyond being in the box.
  Predicate results_;
  Predicate ragged_;

  std::vector<Nest> nests_;
  std::vector<ContainerId> locals_;
  size_t load_ = 0;
  size_t step_ = 0;
  size_t store_ = 0;
  std::vector<LoopPlan> column_packs_;
  std::vector<LoopPlan> row_packs_;
  std::vector<ContainerId> packed_ahead_;
  // The column operand that comes from memory.
  std::optional<Memlet> streamed_;
  std::optional<Contraction> merge_;
};

}  // namespace

absl::StatusOr<Body> ApplyTiling(Sdfg& sdfg, Contraction contraction,
                                 std::optional<Ends> ends, const Tiling& tiling,
                                 const ScheduleOptions& options) {
  return TiledContraction(sdfg, std::move(contraction), std::move(ends), tiling,
                          options)
      .Run();
}

}  // namespace polyloom
