#include "sdfg/ops/head_task.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/attention_formulas.h"
#include "sdfg/ops/contraction.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// No sum of products of smaller numbers overflows.
constexpr double kModerate = 0x1p48;

// As integers, the bits of magnitudes are in order, with NaN last. Their
// maximum takes one instruction, where one that keeps NaN takes several.
Tensor MagnitudeBits(const Tensor& x) {
  RETURN_IF_ERROR(x.status());
  return {
      x.builder(), x.shape(),
      Scalar::Apply(ScalarOp::kBitcast,
                    {Scalar::Apply(ScalarOp::kAbs, {x.element()})},
                    ByteSize(x.dtype()) == 4 ? DType::kInt32 : DType::kInt64)};
}

Tensor GreatestMagnitude(const Tensor& matrices) {
  return Reduce(Combiner::kMax, MagnitudeBits(Wide(matrices)), {-2, -1});
}

// A score that is replaced, and not added to, leaves no trace of its key.
bool HiddenKeysMatter(const AttentionCall& call) {
  return call.mask || call.options.causal_adds || call.of_y;
}

}  // namespace

Tensor Subtensor(Builder& builder, const View& view, const Indices& leading) {
  const Shape shape(view.shape.begin() + std::ssize(leading), view.shape.end());
  return builder.Compute(shape, [&](Indices i) {
    i.insert(i.begin(), leading.begin(), leading.end());
    return builder.Read(view)(i);
  });
}

Tensor RowsOf(const Tensor& matrix, const Extent& rows) {
  RETURN_IF_ERROR(matrix.status());
  return matrix.builder().Compute(
      {rows.count, matrix.shape()[1]},
      [&](const Indices& i) { return matrix({rows.first + i[0], i[1]}); });
}

Tensor Wide(const Tensor& x) {
  return x.ok() ? Cast(x, Widened(x.dtype())) : x;
}

Tensor Transposed(const Tensor& matrix) { return Transpose(matrix, 0, 1); }

Shape FoldedBatch(const AttentionCall& call, const AttentionBlocks& blocks) {
  Shape batch = call.batch();
  if (!batch.empty())
    batch.back() = FloorDiv(batch.back(), blocks.folded_heads);
  return batch;
}

absl::StatusOr<std::vector<View>> Magnitudes(Builder& builder,
                                             const AttentionCall& call) {
  std::vector<Tensor> operands = {builder.Read(call.value)};
  if (HiddenKeysMatter(call)) {
    const Tensor queries = Wide(builder.Read(call.query));
    operands.push_back(builder.Read(call.key));
    operands.push_back(queries * ScoreScale(queries, call.options));
  }
  if (call.of_y) {
    for (const View& view : {*call.of_y, call.y, call.log_sum.value()}) {
      operands.push_back(builder.Read(view));
    }
  }
  std::vector<View> magnitudes;
  for (const Tensor& operand : operands) {
    const Tensor greatest = GreatestMagnitude(operand);
    RETURN_IF_ERROR(greatest.status());
    magnitudes.push_back(greatest.AsView().value());
  }
  return magnitudes;
}

HeadTask::HeadTask(const Builder& outer, const AttentionCall& call,
                   const AttentionBlocks& blocks, const SymInt& parts)
    : TaskBuilder(outer), call_(call), blocks_(blocks) {
  const Shape batch = FoldedBatch(call, blocks);
  part_ = OneOf("part", parts);
  for (const SymInt& size : batch) {
    head_.push_back(OneOf(absl::StrCat("head", head_.size()), size));
  }
}

SymInt HeadTask::OneBlockOfRows(const SymInt& count) {
  const SymInt place = OneOf("queries", count);
  // Under a causal mask the last rows take longest, so a GPU starts with them.
  return call_.magnitudes.empty() ? place : count - 1 - place;
}

void HeadTask::MoveTo(const SymInt& first_row) {
  rows_ = {first_row,
           Mod(all_rows(), blocks_.rows) == 0
               ? blocks_.rows
               : Bind("row_count", all_rows() - first_row, blocks_.rows)};
}

Tensor HeadTask::ByKey(const View& view) {
  return builder().Compute(
      {LengthOf(view), WidthOf(view)},
      [&](const Indices& i) { return Element(view, 0, i); });
}

Tensor HeadTask::ByQuery(const View& view) {
  const SymInt rows = LengthOf(view) * blocks_.folded_heads;
  const bool has_whole_blocks =
      LengthOf(view) != 1 && Mod(rows, blocks_.rows) == 0;
  return builder().Compute(
      {blocks_.rows, WidthOf(view)}, [&](const Indices& i) {
        const SymInt row = rows_.first + i[0];
        return OfRow(view, has_whole_blocks ? row : Min(row, all_rows() - 1),
                     i[1]);
      });
}

absl::Status HeadTask::StoreByQuery(const View& view, const Tensor& block) {
  return builder().Assign(
      builder().Compute({rows_.count, WidthOf(view)},
                        [&](const Indices& i) {
                          return OfRow(view, rows_.first + i[0], i[1]);
                        }),
      Cast(RowsOf(block, {0, rows_.count}), builder().Read(view).dtype()));
}

Tensor HeadTask::Scale() {
  return ScoreScale(Wide(builder().Read(call_.query)), call_.options);
}

Tensor HeadTask::Queries() {
  const Tensor given = ByQuery(call_.query);
  return blocks_.multiplies_halves ? given : Wide(given) * Scale();
}

Tensor HeadTask::Scores(const Tensor& queries, const Extent& keys) {
  const auto block_of =
      [&](const std::optional<View>& mask) -> std::optional<Tensor> {
    if (!mask) return std::nullopt;
    const Tensor all = Transposed(ByQuery(*mask));
    return WidthOf(*mask) == 1 ? all : RowsOf(all, keys);
  };
  Tensor wide_keys = Wide(RowsOf(ByKey(call_.key), keys));
  const bool are_halves = queries.ok() && IsHalf(queries.dtype());
  if (!are_halves && !blocks_.has_dot_products && !blocks_.keeps_rows_apart &&
      wide_keys.ok() && wide_keys.element().op() == ScalarOp::kCast) {
    wide_keys = builder().Materialize(wide_keys);
  }
  const Tensor products = MatrixProduct(wide_keys, Wide(queries));
  return MaskScores(
      are_halves ? products * Scale() : products, block_of(call_.mask),
      block_of(call_.visible), call_.options, [&](const Indices& i) {
        return LessEqual((keys.first + i[0]) * blocks_.folded_heads,
                         rows_.first + i[1]);
      });
}

absl::StatusOr<Extent> HeadTask::KeysThatCount(const Extent& all,
                                               std::vector<Tensor> factors) {
  const AttentionOptions& options = call_.options;
  if (blocks_.keeps_rows_apart && call_.magnitudes.empty()) return all;
  const bool has_table = !call_.seen_keys.empty();
  if (!has_table &&
      (!options.is_causal || call_.keys().Bounds().max <= blocks_.rows)) {
    return all;
  }
  const auto seen = [&](Combiner combiner, const View& table) {
    return Reduce(combiner, ByQuery(table), {0})({0, 0}) -
           Scalar::Index(all.first);
  };
  SymInt begin = 0;
  Scalar end_of_seen = Scalar::Index(
      CeilDiv(rows_.first + blocks_.rows, blocks_.folded_heads) - all.first);
  if (has_table) {
    end_of_seen = seen(Combiner::kMax, call_.seen_keys[1]);
    begin =
        Bind("first_seen", seen(Combiner::kMin, call_.seen_keys[0]), all.count);
  }
  const SymInt count =
      Bind("seen_count", end_of_seen - Scalar::Index(begin), all.count - begin);
  const SymInt rest =
      Bind("unseen_count", all.count - begin - count, all.count);

  const Tensor may_skip =
      blocks_.keeps_rows_apart
          ? HeadMaySkip()
          : MaySkip(std::move(factors),
                    {{all.first, begin}, {all.first + begin + count, rest}});
  RETURN_IF_ERROR(may_skip.status());
  const auto either = [&](const char* name, const SymInt& if_skipping,
                          const SymInt& otherwise) {
    if (if_skipping == otherwise) return otherwise;
    return Bind(name,
                Select(may_skip({0, 0}), Scalar::Index(if_skipping),
                       Scalar::Index(otherwise)),
                all.count);
  };
  return Extent{all.first + either("first_key", begin, 0),
                either("key_count", count, all.count)};
}

Tensor HeadTask::MaySkip(std::vector<Tensor> factors,
                         const std::vector<Extent>& hidden) {
  if (!HiddenKeysMatter(call_)) factors.clear();
  for (const Extent& keys : hidden) {
    if (keys.count == 0) continue;
    factors.push_back(RowsOf(ByKey(call_.value), keys));
    if (HiddenKeysMatter(call_))
      factors.push_back(RowsOf(ByKey(call_.key), keys));
  }
  Tensor may_skip(builder(), {1, 1}, Scalar::Holds({}));
  for (const Tensor& factor : factors) {
    may_skip = may_skip & (GreatestMagnitude(factor) <
                           MagnitudeBits(ScalarLike(Scale(), kModerate)));
  }
  return may_skip;
}

Tensor HeadTask::HeadMaySkip() {
  Tensor may_skip(builder(), {1, 1}, Scalar::Holds({}));
  for (const View& greatest : call_.magnitudes) {
    may_skip = may_skip & (ByKey(greatest) <
                           MagnitudeBits(ScalarLike(Scale(), kModerate)));
  }
  return may_skip;
}

Scalar HeadTask::OfRow(const View& view, const SymInt& row,
                       const SymInt& column) {
  const int64_t heads = blocks_.folded_heads;
  return Element(view, Mod(row, heads),
                 {LengthOf(view) == 1 ? 0 : FloorDiv(row, heads), column});
}

Scalar HeadTask::Element(const View& view, const SymInt& folded,
                         const Indices& last) {
  const Shape batch = call_.batch();
  Indices indices = head_;
  if (!batch.empty()) {
    indices.back() = indices.back() * blocks_.folded_heads + folded;
  }
  const size_t missing = batch.size() + 2 - view.shape.size();
  for (size_t axis = missing; axis < batch.size(); ++axis) {
    const SymInt& size = view.shape[axis - missing];
    if (size == batch[axis]) continue;
    indices[axis] =
        size == 1 ? 0 : FloorDiv(indices[axis], FloorDiv(batch[axis], size));
  }
  indices.erase(indices.begin(),
                indices.begin() + static_cast<ptrdiff_t>(missing));
  indices.insert(indices.end(), last.begin(), last.end());
  return builder().Read(view)(indices);
}

}  // namespace polyloom::ops
