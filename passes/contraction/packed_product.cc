#include "passes/contraction/packed_product.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/contraction/block_shape.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

class KernelWriter {
 public:
  KernelWriter(Sdfg& sdfg, const Nest& nest, const MatrixProduct& product,
               const BlockShape& shape, const TileSizes& sizes,
               int64_t depth_step, Bindings fixed)
      : sdfg_(sdfg),
        nest_(nest),
        product_(product),
        shape_(shape.With(fixed)),
        sizes_(sizes),
        depth_step_(depth_step),
        fixed_(std::move(fixed)),
        lanes_(sizes.columns / sizes.vectors),
        slab_(Steps("slab", shape_.depths, depth_step)),
        tile_(Steps("tile", shape_.rows, sizes.rows)),
        panel_(Steps("panel", shape_.columns, sizes.columns)),
        row_(Loop("row", sizes.rows, Schedule::kUnrolled)),
        vector_(Loop("vec", sizes.vectors, Schedule::kUnrolled)),
        lane_(Loop("lane", lanes_, Schedule::kVector)),
        depths_(Step(shape_.depths, slab_, depth_step)),
        rows_(Step(shape_.rows, tile_, sizes.rows)),
        columns_(Step(shape_.columns, panel_, sizes.columns)) {}

  Body Run() && {
    const ContainerId output = nest_.tasklet.output.container;
    row_factors_ = Local(output, "rows", product_.row_factor.dtype(),
                         {sizes_.rows, depth_step_});
    column_factors_ = Local(
        output, "columns", product_.column_factor.dtype(),
        {sizes_.block_columns / sizes_.columns, depth_step_, sizes_.columns});
    Body tile = {PackRows(), MapNode({panel_}, MultiplyTile())};
    Body slab = {MapNode({panel_}, {PackColumns()}),
                 MapNode({tile_}, std::move(tile), {row_factors_})};
    return {If(shape_.is_inhabited,
               {MapNode({slab_}, std::move(slab), {column_factors_})})};
  }

 private:
  Dimension Loop(std::string name, const SymInt& extent,
                 Schedule schedule = Schedule::kSequential) const {
    return FreshDimension(sdfg_, std::move(name), extent, schedule);
  }
  Dimension Steps(std::string name, const Range& range, int64_t step) const {
    return Loop(std::move(name), CeilDiv(range.end - range.begin, step));
  }
  static Range Step(const Range& range, const Dimension& steps, int64_t step) {
    const SymInt begin = range.begin + steps.iterator * step;
    return {begin, Min(range.end, begin + step)};
  }
  // A loop over at most `limit` values of `range`, counted from zero.
  Dimension Within(std::string name, const Range& range, int64_t limit) const {
    Dimension loop = Loop(std::move(name), range.end - range.begin);
    loop.iterator.range.max = std::min(loop.iterator.range.max, limit - 1);
    return loop;
  }
  Dimensions TileRows() const {
    return {{product_.row.iterator, rows_.begin, rows_.end}};
  }
  Dimensions TileColumns() const {
    return {{product_.column.iterator, columns_.begin, columns_.end}};
  }
  SymInt Column() const { return vector_.iterator * lanes_ + lane_.iterator; }

  Bindings At(const SymInt& i, const SymInt& j, const SymInt& k) const {
    Bindings point = fixed_;
    point[product_.row.iterator.name] = i;
    point[product_.column.iterator.name] = j;
    point[product_.depth.iterator.name] = k;
    return point;
  }

  ContainerId Local(ContainerId like, std::string_view suffix, DType dtype,
                    Shape shape) {
    const ContainerId id = AddLocal(sdfg_, like, suffix, std::move(shape));
    sdfg_[id].dtype = dtype;
    return id;
  }
  Node Store(Memlet target, Scalar value) const {
    return {Tasklet{std::move(target), std::move(value)}, nest_.location};
  }
  Node If(const Predicate& condition, Body if_true, Body if_false = {}) const {
    if (condition.always()) return MapNode({}, std::move(if_true));
    return {Branch{Scalar::Holds(condition), std::move(if_true),
                   std::move(if_false)},
            nest_.location};
  }

  Range RowDepths() const {
    return shape_.depths_of_row.Common(TileRows()) & depths_;
  }
  Range ColumnDepths() const {
    return shape_.depths_of_column.Common(TileColumns()) & depths_;
  }

  // A partial tile repeats its last row or column, and drops those results.
  Node PackRows() const {
    const Range range = RowDepths();
    const Dimension term = Within("term", range, depth_step_);
    const SymInt k = range.begin + term.iterator;
    const bool is_contiguous = std::ranges::all_of(
        ReadsOf(product_.row_factor), [&](const Memlet& read) {
          return std::abs(Stride(sdfg_, read, product_.depth).value_or(2)) < 2;
        });
    const Dimension row = is_contiguous ? Loop("row", sizes_.rows) : row_;
    const SymInt i = Min(rows_.begin + row.iterator, rows_.end - 1);
    return MapNode(
        is_contiguous ? Dimensions{row, term} : Dimensions{term, row},
        {Store({row_factors_, {row.iterator, k - depths_.begin}},
               Substitute(product_.row_factor, At(i, 0, k)))});
  }

  Node PackColumns() const {
    const Range range = ColumnDepths();
    const Dimension term = Within("term", range, depth_step_);
    const SymInt k = range.begin + term.iterator;
    const auto copy = [&](const SymInt& column, const SymInt& j) {
      return Store(
          {column_factors_, {panel_.iterator, k - depths_.begin, column}},
          Substitute(product_.column_factor, At(0, j, k)));
    };
    const Dimension column = Loop("column", sizes_.columns);
    const SymInt clamped =
        Min(columns_.begin + column.iterator, columns_.end - 1);
    return If(LessEqual(columns_.begin + sizes_.columns, shape_.columns.end),
              {MapNode({term, vector_, lane_},
                       {copy(Column(), columns_.begin + Column())})},
              {MapNode({term, column}, {copy(column.iterator, clamped)})});
  }

  Body MultiplyTile() {
    const Memlet& output = nest_.tasklet.output;
    const DType dtype = nest_.tasklet.value.dtype();
    const Range common = RowDepths() & ColumnDepths();
    const Dimension term = Within("term", common, depth_step_);
    const SymInt k = common.begin + term.iterator;

    const Memlet sum{
        Local(output.container, "tile", dtype, {sizes_.rows, sizes_.columns}),
        {row_.iterator, Column()}};
    Memlet update = sum;
    update.reduction = output.reduction;
    const Scalar value = Rewrite(nest_.tasklet.value, [&](const Scalar& part) {
      if (part == product_.row_factor) {
        return Scalar::Read({row_factors_, {row_.iterator, k - depths_.begin}},
                            part.dtype());
      }
      if (part == product_.column_factor) {
        return Scalar::Read(
            {column_factors_, {panel_.iterator, k - depths_.begin, Column()}},
            part.dtype());
      }
      return part;
    });
    const Dimensions tile = {row_, vector_, lane_};
    Body steps = {
        MapNode(tile,
                {Store(sum, Scalar::Of(Neutral(*output.reduction, dtype)))}),
        MapNode({term, row_, vector_, lane_},
                {Store(update, Substitute(value, At(0, 0, k)))}),
        StoreTile(Scalar::Read(sum, dtype))};

    const Range reached = shape_.columns_of_row.Hull(TileRows()) & columns_;
    Body body = {
        If(Less(common.begin, common.end) && Less(reached.begin, reached.end),
           {MapNode({}, std::move(steps), {sum.container})})};
    if (shape_.depths_of_row.Varies(TileRows()) ||
        shape_.depths_of_column.Varies(TileColumns())) {
      body.push_back(RaggedTerms(common));
    }
    return body;
  }

  // A partial tile goes through memory, so that the sums are only ever indexed
  // by constants and can stay in registers.
  Node StoreTile(const Scalar& sum) {
    const Dimensions tile = {row_, vector_, lane_};
    const auto merge = [&](const SymInt& i, const SymInt& j,
                           const Scalar& value) {
      return Store(Substitute(nest_.tasklet.output, At(i, j, 0)), value);
    };
    const Range full = shape_.columns_of_row.Common(TileRows());
    const Predicate is_full =
        LessEqual(rows_.begin + sizes_.rows, shape_.rows.end) &&
        LessEqual(full.begin, columns_.begin) &&
        LessEqual(columns_.begin + sizes_.columns, full.end);

    const ContainerId copy = AddLocal(sdfg_, sum.memlet().container, "copy",
                                      {sizes_.rows, sizes_.columns});
    const Dimension row = Within("row", rows_, sizes_.rows);
    const SymInt i = rows_.begin + row.iterator;
    const Range range = shape_.columns_of_row.With(At(i, 0, 0)) & columns_;
    const Dimension column = Within("column", range, sizes_.columns);
    const SymInt j = range.begin + column.iterator;
    const Scalar copied =
        Scalar::Read({copy, {row.iterator, j - columns_.begin}}, sum.dtype());
    return If(
        is_full,
        {MapNode(tile, {merge(rows_.begin + row_.iterator,
                              columns_.begin + Column(), sum)})},
        {MapNode({},
                 {MapNode(tile, {Store({copy, sum.memlet().subscripts}, sum)}),
                  MapNode({row}, {MapNode({column}, {merge(i, j, copied)})})},
                 {copy})});
  }

  // The terms before and behind those that the whole tile has in `common`.
  Node RaggedTerms(const Range& common) const {
    const Dimension row = Within("row", rows_, sizes_.rows);
    const SymInt i = rows_.begin + row.iterator;
    const Range all = shape_.depths_of_row.With(At(i, 0, 0)) &
                      shape_.depths_of_column.Hull(TileColumns()) & depths_;
    Body parts;
    for (const Range& range :
         {Range{all.begin, Min(all.end, common.begin)},
          Range{Max(all.begin, Max(common.begin, common.end)), all.end}}) {
      const Dimension term = Within("term", range, depth_step_);
      const SymInt k = range.begin + term.iterator;
      const Range columns =
          shape_.columns_of_row_and_depth.With(At(i, 0, k)) & columns_;
      const Dimension column = Within("column", columns, sizes_.columns);
      const Tasklet tasklet =
          Substitute(nest_.tasklet, At(i, columns.begin + column.iterator, k));
      parts.push_back(
          MapNode({term}, {MapNode({column}, {{tasklet, nest_.location}})}));
    }
    return MapNode({row}, std::move(parts));
  }

  Sdfg& sdfg_;
  const Nest& nest_;
  const MatrixProduct& product_;
  const BlockShape shape_;
  const TileSizes& sizes_;
  const int64_t depth_step_;
  const Bindings fixed_;
  const int64_t lanes_;

  // The loops, from the outside in.
  const Dimension slab_;
  const Dimension tile_;
  const Dimension panel_;
  const Dimension row_;
  const Dimension vector_;
  const Dimension lane_;
  // What the current slab, tile and panel span.
  const Range depths_;
  const Range rows_;
  const Range columns_;

  ContainerId row_factors_{};
  ContainerId column_factors_{};
};

}  // namespace

absl::StatusOr<Kernel> PackedProduct(Sdfg& sdfg, const Nest& nest,
                                     const MatrixProduct& product,
                                     const Predicate& block,
                                     const TileSizes& sizes,
                                     int64_t depth_step) {
  ASSIGN_OR_RETURN(const BlockShape shape, ShapeOf(nest, product, block));
  return [=, &sdfg](const Bindings& fixed) {
    return KernelWriter(sdfg, nest, product, shape, sizes, depth_step, fixed)
        .Run();
  };
}

}  // namespace polyloom
