#include "passes/gpu/product_kernel.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// The threads of a warp cover this many places along the columns, so that each
// operand of a multiplication is one transaction of shared memory.
constexpr int64_t kWarpColumns = 8;
// An operand that is contiguous along the depth is loaded in runs of this many
// terms. That is a whole sector of floats, and with rows that are one vector
// longer than the tile, the transposing stores meet in no bank.
constexpr int64_t kRunOfTerms = 8;

Dimension Unrolled(const std::string& stem, const SymInt& extent) {
  return NewDimension(stem, extent, Schedule::kUnrolled);
}

// The rows or the columns of a product, and the factor that varies along them.
struct Side {
  std::string name;
  Dimensions dimensions;
  Scalar factor;
  double padding;  // The two multiply to -0.0, which changes no sum.
  int64_t size;    // Of a tile.
  int64_t own;     // How many of these a thread multiplies.
  SymInt place;    // Which of the size / own sets of them.

  Dimension tile;
  // Its `own` results come in vectors that lie far apart, so that those of
  // neighbouring threads lie side by side.
  Dimension vector;
  Dimension lane;
  ContainerId stage{};
  bool stages_terms_last = false;

  // How the block loads a tile: in passes of one vector for each thread.
  Dimension pass;
  Dimension loaded_lane;
  bool loads_along_depth = false;

  Memlet Staged(const SymInt& step, const SymInt& term,
                const SymInt& position) const {
    if (stages_terms_last) return {stage, {Mod(step, 2), position, term}};
    return {stage, {Mod(step, 2), term, position}};
  }
  SymInt OwnPosition() const {
    return (vector.iterator * (size / own) + place) * lane.end + lane.iterator;
  }
  SymInt Index(const SymInt& position) const {
    return tile.iterator * size + position;
  }
  Bindings At(const SymInt& position) const {
    return Unflatten(dimensions, Index(position));
  }
  Predicate Has(const SymInt& position) const {
    const SymInt count = CountOf(dimensions);
    return Mod(count, size) == 0 ? Predicate() : Less(Index(position), count);
  }
};

Bindings Both(Bindings a, const Bindings& b) {
  a.insert(b.begin(), b.end());
  return a;
}

class ProductKernelBuilder {
 public:
  ProductKernelBuilder(Sdfg& sdfg, const BlockProduct& product,
                       const ProductTile& tile)
      : sdfg_(sdfg),
        product_(product),
        update_(product.nest.tasklet),
        tile_(tile),
        thread_(NewDimension("t", tile.Threads(), Schedule::kThread)),
        rows_{"row", product.rows, product.factors.of_row,
              0.0,   tile.rows,    tile.thread_rows},
        columns_{"column", product.columns, product.factors.of_column,
                 -0.0,     tile.columns,    tile.thread_columns} {
    const int64_t across = tile.columns / tile.thread_columns;
    const int64_t in_warp = tile.uses_matrix_instruction
                                ? MatrixInstruction::kLanesOfRow
                                : std::min(across, kWarpColumns);
    const SymInt warp = FloorDiv(thread_.iterator, kWarpSize);
    const SymInt lane = Mod(thread_.iterator, kWarpSize);
    columns_.place = Mod(warp, across / in_warp) * in_warp + Mod(lane, in_warp);
    rows_.place = FloorDiv(warp, across / in_warp) * (kWarpSize / in_warp) +
                  FloorDiv(lane, in_warp);
    Prepare(rows_, /*matrix_lanes=*/1);
    Prepare(columns_, /*matrix_lanes=*/2);
    sum_ = {AddKernelLocal(sdfg, update_.output.container, "sum",
                           {tile.Threads(), rows_.own, columns_.own},
                           update_.value.dtype(), Storage::kPerThread),
            {thread_.iterator, InRegisters(rows_), InRegisters(columns_)}};
  }

  Node Build(const Scalar& start, Tasklet finish,
             const SourceLocation& of_finish) && {
    Body first = OverResults({sum_, start});
    AddLoads(first, 0, {}, {});
    Body body = {Step(std::move(first))};

    const Dimension step =
        NewDimension("step", CeilDiv(CountOf(product_.depths), tile_.depth));
    Body each;
    AddLoads(each, step.iterator + 1, Less(step.iterator + 1, step.end),
             tile_.uses_matrix_instruction ? MultiplyMatrices(step.iterator)
                                           : Multiply(step.iterator));
    body.push_back(
        {Loop{step.iterator, 0, step.end, 1, {Step(std::move(each))}},
         product_.nest.location});

    finish.value = Rewrite(finish.value, [&](const Scalar& part) {
      const bool is_result =
          part.op() == ScalarOp::kRead &&
          part.memlet().container == update_.output.container;
      return is_result ? ReadOf(sdfg_, sum_) : part;
    });
    body.push_back(Step(OverResults(finish)));
    EditEachNode(body.back(), [&](Node& node) { node.location = of_finish; });

    Dimensions grid = product_.batches;
    grid.insert(grid.end(), {rows_.tile, columns_.tile});
    return KernelNode(std::move(grid), If(TileHasResults(), std::move(body)),
                      {rows_.stage, columns_.stage, sum_.container});
  }

 private:
  static SymInt InRegisters(const Side& side) {
    return side.vector.iterator * side.lane.end + side.lane.iterator;
  }

  Node Statement(Tasklet tasklet) const {
    return {std::move(tasklet), product_.nest.location};
  }

  // A thread map, which declares the registers added since the last one.
  Node Step(Body body) {
    return ThreadMap({thread_}, std::move(body), std::exchange(registers_, {}));
  }

  ContainerId AddRegisters(const Side& side, Shape shape, DType dtype) {
    return registers_.emplace_back(AddKernelLocal(
        sdfg_, update_.output.container, side.name, std::move(shape), dtype));
  }

  void Prepare(Side& side, int64_t matrix_lanes) {
    if (tile_.uses_matrix_instruction) side.factor = *HalfBehind(side.factor);
    const DType dtype = side.factor.dtype();
    const int64_t lanes = tile_.uses_matrix_instruction
                              ? matrix_lanes
                              : std::min(LanesOf(dtype), side.own);
    side.tile = NewDimension(side.name + "_tile",
                             CeilDiv(CountOf(side.dimensions), side.size));
    side.vector = Unrolled(side.name + "s", side.own / lanes);
    side.lane = Unrolled(side.name, lanes);

    const Memlet read = MainRead(product_, side.factor);
    side.loads_along_depth = Stride(sdfg_, read, side.dimensions.back()) != 1 &&
                             Stride(sdfg_, read, product_.depths.back()) == 1;
    // The matrix instruction takes its operands either way round.
    side.stages_terms_last =
        tile_.uses_matrix_instruction && side.loads_along_depth;
    Shape shape = side.stages_terms_last ? Shape{2, side.size, tile_.depth}
                                         : Shape{2, tile_.depth, side.size};
    shape.back() = shape.back() + kVectorBytes / ByteSize(dtype);
    side.stage =
        AddKernelLocal(sdfg_, update_.output.container, side.name + "_stage",
                       shape, dtype, Storage::kShared);

    const int64_t share = side.size * tile_.depth / tile_.Threads();
    const Dimension any_step =
        NewDimension("step", CeilDiv(CountOf(product_.depths), tile_.depth));
    for (int64_t width = std::min(share, LanesOf(sdfg_[read.container].dtype));;
         width /= 2) {
      side.pass = Unrolled("pass", share / width);
      side.loaded_lane = LaneDimension(width);
      const Memlet loaded =
          Substitute(read, LoadedPoint(side, any_step.iterator));
      if (width == 1 || IsWide(sdfg_, loaded, side.loaded_lane)) break;
    }
  }

  // The term and the position in the tile that a thread loads.
  std::pair<SymInt, SymInt> Loaded(const Side& side) const {
    const SymInt element =
        (side.pass.iterator * tile_.Threads() + thread_.iterator) *
            side.loaded_lane.end +
        side.loaded_lane.iterator;
    if (!side.loads_along_depth) {
      return {FloorDiv(element, side.size), Mod(element, side.size)};
    }
    if (side.stages_terms_last) {
      return {Mod(element, tile_.depth), FloorDiv(element, tile_.depth)};
    }
    const SymInt run = FloorDiv(element, kRunOfTerms);
    return {FloorDiv(run, side.size) * kRunOfTerms + Mod(element, kRunOfTerms),
            Mod(run, side.size)};
  }

  Bindings AtTerm(const SymInt& step, const SymInt& term) const {
    return Unflatten(product_.depths, step * tile_.depth + term);
  }

  Bindings LoadedPoint(const Side& side, const SymInt& step) const {
    const auto [term, position] = Loaded(side);
    return Both(side.At(position), AtTerm(step, term));
  }

  Predicate IsInBox(const SymInt& step, const SymInt& term) const {
    const SymInt count = CountOf(product_.depths);
    const bool is_whole =
        Mod(count, tile_.depth) == 0 && count.Bounds().min > 0;
    return is_whole ? Predicate() : Less(step * tile_.depth + term, count);
  }

  // Whether the term is one that all results of the tile have.
  Predicate IsTerm(const SymInt& step, const SymInt& term) const {
    const Predicate common =
        Conditions(update_.output.predicate, [&](const SymInt& condition) {
          return UsesAny(condition, product_.depths) && !UsesSides(condition);
        });
    return IsInBox(step, term) && Substitute(common, AtTerm(step, term));
  }

  bool UsesSides(const SymInt& value) const {
    return UsesAny(value, product_.rows) || UsesAny(value, product_.columns);
  }

  // Appends the loads for `step`, then `work`, then the stores to shared
  // memory, which are the first to wait for the loads.
  void AddLoads(Body& body, const SymInt& step, const Predicate& is_due,
                Body work) {
    if (is_due.never()) return Append(body, std::move(work));
    Body loads;
    Body stores;
    for (const Side* side : {&rows_, &columns_}) {
      const auto [term, position] = Loaded(*side);
      const Bindings point = LoadedPoint(*side, step);
      const Predicate exists = side->Has(position) && IsInBox(step, term);
      Nest staged{{}, {side->Staged(step, term, position), side->factor}};
      for (const Memlet& read : ReadsOf(side->factor)) {
        const Memlet held{
            AddRegisters(*side, {side->pass.end, side->loaded_lane.end},
                         sdfg_[read.container].dtype),
            {side->pass.iterator, side->loaded_lane.iterator}};
        Memlet source = Substitute(read, point);
        source.predicate = source.predicate && exists;
        Append(loads, Over({side->pass, side->loaded_lane},
                           {Statement({held, ReadOf(sdfg_, source)})}));
        ReplaceRead(staged, read, ReadOf(sdfg_, held));
      }
      Scalar& value = staged.tasklet.value;
      value = Substitute(value, point);
      // A plain sum needs no test for the terms that IsTerm() rejects.
      if (const Predicate is_term = IsTerm(step, term);
          IsPlainSum(product_) && !is_term.always()) {
        value = Select(Scalar::Holds(is_term), value,
                       LiteralLike(value, side->padding));
      }
      Append(stores, Over({side->pass, side->loaded_lane},
                          {Statement(staged.tasklet)}));
    }
    Append(body, If(is_due, std::move(loads)));
    Append(body, std::move(work));
    Append(body, If(is_due, std::move(stores)));
  }

  Bindings OwnPoint() const {
    return Both(rows_.At(rows_.OwnPosition()),
                columns_.At(columns_.OwnPosition()));
  }

  Body Multiply(const SymInt& step) {
    const Dimension term = Unrolled("k", tile_.depth);
    Body body;
    std::vector<ContainerId> operands;
    Scalar value = update_.value;
    for (const Side* side : {&rows_, &columns_}) {
      const Memlet operand{
          operands.emplace_back(AddKernelLocal(
              sdfg_, update_.output.container, side->name + "_operand",
              {side->own}, side->factor.dtype())),
          {InRegisters(*side)}};
      const Memlet staged =
          side->Staged(step, term.iterator, side->OwnPosition());
      Append(body, Over({side->vector, AsVector(side->lane)},
                        {Statement({operand, ReadOf(sdfg_, staged)})}));
      value = Rewrite(value, [&](const Scalar& part) {
        return part == side->factor ? ReadOf(sdfg_, operand) : part;
      });
    }
    Memlet sum = sum_;
    sum.reduction = update_.output.reduction;
    sum.predicate = Substitute(OwnTerms(product_),
                               Both(OwnPoint(), AtTerm(step, term.iterator)));
    Append(body,
           Over({rows_.vector, rows_.lane, columns_.vector, columns_.lane},
                {Statement(
                    {sum, Substitute(value, AtTerm(step, term.iterator))})}));
    if (!IsPlainSum(product_))
      body = If(IsTerm(step, term.iterator), std::move(body));
    return {MapNode({term}, std::move(body), std::move(operands))};
  }

  Body MultiplyMatrices(const SymInt& step) const {
    const auto along = [](const char* name, int64_t extent) {
      return NewDimension(name, extent, Schedule::kMatrix);
    };
    const Dimension down = along("down", rows_.own / 2);
    const Dimension across = along("across", columns_.own / 2);
    const Dimension slot = along("slot", MatrixInstruction::kSlots);
    const Dimension term = along("k", MatrixInstruction::kTerms);
    const Dimension run = Unrolled("terms", FloorDiv(tile_.depth, term.end));
    const auto operand = [&](const Side& side) {
      const Memlet staged = side.Staged(
          step, run.iterator * term.end + term.iterator, side.OwnPosition());
      return Cast(ReadOf(sdfg_, staged), DType::kFloat32);
    };
    Tasklet update = {sum_, operand(rows_) * operand(columns_)};
    update.output.reduction = Combiner::kAdd;
    update = Substitute(update,
                        {{rows_.vector.iterator.name,
                          down.iterator * 2 + FloorDiv(slot.iterator, 2)},
                         {columns_.vector.iterator.name, across.iterator},
                         {columns_.lane.iterator.name, Mod(slot.iterator, 2)}});
    return Over({run}, {{Map{{down, across, slot, term}, {Statement(update)}},
                         product_.nest.location}});
  }

  static Dimension AsVector(Dimension lane) {
    lane.schedule = Schedule::kVector;
    return lane;
  }

  // Runs `tasklet` for a thread's results. It touches no memory for those that
  // lie outside the matrix.
  Body OverResults(const Tasklet& tasklet) const {
    const Predicate exists =
        rows_.Has(rows_.OwnPosition()) && columns_.Has(columns_.OwnPosition());
    Node statement = Statement(Substitute(tasklet, OwnPoint()));
    EditEachMemlet(statement, [&](Memlet& memlet, Access) {
      if (memlet.container == sum_.container) return;
      memlet.predicate = memlet.predicate && exists;
    });
    return Over(
        {rows_.vector, rows_.lane, columns_.vector, AsVector(columns_.lane)},
        {std::move(statement)});
  }

  // Fails for the tiles on the empty side of a triangle.
  Predicate TileHasResults() const {
    const Dimensions tile = {NewDimension("down", rows_.size),
                             NewDimension("across", columns_.size)};
    const Bindings point =
        Both(rows_.At(tile[0].iterator), columns_.At(tile[1].iterator));
    Predicate has_results;
    for (const SymInt& condition : update_.output.predicate.conditions()) {
      const SymInt in_tile = Substitute(condition, point);
      if (!UsesAny(condition, product_.depths) &&
          IsQuasiAffine(in_tile, tile)) {
        has_results = has_results && LessEqual(0, UpperBound(in_tile, tile));
      }
    }
    return has_results;
  }

  Sdfg& sdfg_;
  const BlockProduct& product_;
  const Tasklet& update_;
  const ProductTile tile_;
  const Dimension thread_;
  Side rows_;
  Side columns_;
  Memlet sum_;
  std::vector<ContainerId> registers_;
};

}  // namespace

Node ProductKernel(Sdfg& sdfg, const BlockProduct& product,
                   const ProductTile& tile, const Scalar& start,
                   const Nest& finish) {
  return ProductKernelBuilder(sdfg, product, tile)
      .Build(start, finish.tasklet, finish.location);
}

}  // namespace polyloom::gpu
