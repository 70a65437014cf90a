#include "sdfg/ops/blocked_attention.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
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
#include "sdfg/ops/serial.h"
#include "sdfg/ops/tuple_reduction.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::ops {
namespace {

constexpr int64_t kKeyAxis = -2;  // Of a block of scores.
// No sum of products of smaller numbers overflows.
constexpr double kModerate = 0x1p48;
// Each part of a gradient has its own sums for all keys. So many rows pay for
// clearing and adding these.
constexpr int64_t kRowsPerTurn = 192;
constexpr int64_t kMostRepeatedHeads = 128;

const SymInt& LengthOf(const View& view) { return view.shape.end()[-2]; }
const SymInt& WidthOf(const View& view) { return view.shape.back(); }

SymInt HeadsOf(const View& view) {
  return view.shape.size() < 3 ? 1 : view.shape.end()[-3];
}

bool DependsOn(const Memlet& memlet, const SymInt& index) {
  const Symbol* symbol = index.AsSymbol();
  return symbol != nullptr &&
         std::ranges::count(FreeSymbols({Tasklet{memlet, Scalar::Index(0)}}),
                            symbol->name, &Symbol::name) > 0;
}

// How many heads in a row are one, as where a model repeats its grouped heads.
int64_t RepeatedHeads(const View& view) {
  const int64_t heads = HeadsOf(view).AsConstant().value_or(1);
  for (int64_t run = std::min(heads, kMostRepeatedHeads); run > 1; --run) {
    if (heads % run != 0) continue;
    const SymInt copy = MakeIterator("+copy", 0, run);
    Indices axes = AxesOf(view.shape);
    axes.end()[-3] = MakeIterator("+group", 0, heads / run) * run + copy;
    if (!DependsOn(Substitute(view.memlet, BindAxes(axes)), copy)) return run;
  }
  return 1;
}

View AsMask(View mask) {
  const ptrdiff_t missing = std::max<ptrdiff_t>(2 - std::ssize(mask.shape), 0);
  mask.shape.insert(mask.shape.begin(), missing, 1);
  const Indices axes = AxesOf(mask.shape);
  mask.memlet =
      Substitute(mask.memlet, BindAxes({axes.begin() + missing, axes.end()}));
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!DependsOn(mask.memlet, axes[i])) mask.shape[i] = 1;
  }
  return mask;
}

// What `view` holds at `leading` indices.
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

Tensor IsModerate(const Tensor& matrix) {
  return Reduce(Combiner::kMax, MagnitudeBits(matrix), {0, 1}) <
         MagnitudeBits(ScalarLike(matrix, kModerate));
}

Shape FoldedBatch(const AttentionCall& call, const AttentionBlocks& blocks) {
  Shape batch = call.batch();
  if (!batch.empty())
    batch.back() = FloorDiv(batch.back(), blocks.folded_heads);
  return batch;
}

// A task that works on one head, and on one block of its rows at a time.
class HeadTask : public TaskBuilder {
 public:
  // The heads of one part come in a row, since they may share their keys.
  HeadTask(const Builder& outer, const AttentionCall& call,
           const AttentionBlocks& blocks, const SymInt& parts)
      : TaskBuilder(outer), call_(call), blocks_(blocks) {
    const Shape batch = FoldedBatch(call, blocks);
    part_ = OneOf("part", parts);
    for (const SymInt& size : batch) {
      head_.push_back(OneOf(absl::StrCat("head", head_.size()), size));
    }
  }

  const Indices& head() const { return head_; }
  const SymInt& part() const { return part_; }
  SymInt all_rows() const { return call_.queries() * blocks_.folded_heads; }

  void MoveTo(const SymInt& first_row) {
    rows_ = {first_row,
             Bind("row_count", all_rows() - first_row, blocks_.rows)};
  }
  // Without those that pad the last block.
  const SymInt& row_count() const { return rows_.count; }

  // The head's matrix of an operand that has a row for each key.
  Tensor ByKey(const View& view) {
    return builder().Compute(
        {LengthOf(view), WidthOf(view)},
        [&](const Indices& i) { return Element(view, 0, i); });
  }

  // The block's rows of an operand that has a row for each query. The last of
  // them fills up the block.
  Tensor ByQuery(const View& view) {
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

  absl::Status StoreByQuery(const View& view, const Tensor& block) {
    return builder().Assign(
        builder().Compute({rows_.count, WidthOf(view)},
                          [&](const Indices& i) {
                            return OfRow(view, rows_.first + i[0], i[1]);
                          }),
        RowsOf(block, {0, rows_.count}));
  }

  Tensor Scale() {
    return ScoreScale(Wide(builder().Read(call_.query)), call_.options);
  }

  // [keys, rows], for `queries` of [features, rows]. These are scaled, unless
  // they are halves.
  Tensor Scores(const Tensor& queries, const Extent& keys) {
    const auto block_of =
        [&](const std::optional<View>& mask) -> std::optional<Tensor> {
      if (!mask) return std::nullopt;
      const Tensor all = Transposed(ByQuery(*mask));
      return WidthOf(*mask) == 1 ? all : RowsOf(all, keys);
    };
    Tensor wide_keys = Wide(RowsOf(ByKey(call_.key), keys));
    const bool are_halves = queries.ok() && IsHalf(queries.dtype());
    if (!are_halves && !blocks_.has_dot_products && wide_keys.ok() &&
        wide_keys.element().op() == ScalarOp::kCast) {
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

  // Those of `all` keys that may change a result. `factors` are the block's
  // matrices that the others would meet.
  absl::StatusOr<Extent> KeysThatCount(const Extent& all,
                                       std::vector<Tensor> factors) {
    const AttentionOptions& options = call_.options;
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
      begin = Bind("first_seen", seen(Combiner::kMin, call_.seen_keys[0]),
                   all.count);
    }
    const SymInt count = Bind("seen_count", end_of_seen - Scalar::Index(begin),
                              all.count - begin);
    const SymInt rest =
        Bind("unseen_count", all.count - begin - count, all.count);

    // A score that is replaced, and not added to, leaves no trace of its key.
    const bool keys_matter = call_.mask || options.causal_adds || call_.of_y;
    if (!keys_matter) factors.clear();
    for (const Extent& hidden :
         {Extent{all.first, begin}, {all.first + begin + count, rest}}) {
      if (hidden.count == 0) continue;
      factors.push_back(RowsOf(ByKey(call_.value), hidden));
      if (keys_matter) factors.push_back(RowsOf(ByKey(call_.key), hidden));
    }
    Tensor may_skip(builder(), {1, 1}, Scalar::Holds({}));
    for (const Tensor& factor : factors)
      may_skip = may_skip & IsModerate(Wide(factor));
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

 private:
  Scalar OfRow(const View& view, const SymInt& row, const SymInt& column) {
    const int64_t heads = blocks_.folded_heads;
    return Element(view, Mod(row, heads),
                   {LengthOf(view) == 1 ? 0 : FloorDiv(row, heads), column});
  }

  // An element of the matrix of one of the heads that are folded into this one.
  Scalar Element(const View& view, const SymInt& folded, const Indices& last) {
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

  const AttentionCall& call_;
  const AttentionBlocks& blocks_;
  SymInt part_;
  Indices head_;
  Extent rows_;
};

class Forward {
 public:
  Forward(Builder& builder, const AttentionCall& call,
          const AttentionBlocks& blocks)
      : builder_(builder),
        call_(call),
        blocks_(blocks),
        dtype_(builder.Read(call.y).dtype()),
        average_(call.options.softmax, dtype_),
        state_shapes_{{1, blocks.rows},
                      {1, blocks.rows},
                      {1, blocks.rows, WidthOf(call.y)}} {}

  absl::Status Run(TaskSink run) && {
    if (blocks_.parts != 1) RETURN_IF_ERROR(AddPartialStates());
    HeadTask task(builder_, call_, blocks_, blocks_.parts);
    const Indices place = TakeBlock(task);
    ASSIGN_OR_RETURN(const Tuple state, ReducePart(task));
    if (blocks_.parts == 1) {
      RETURN_IF_ERROR(Finish(task, state));
      return run(std::move(task).Finish());
    }
    for (size_t slot = 0; slot < state.size(); ++slot) {
      RETURN_IF_ERROR(task.builder().Assign(
          Subtensor(task.builder(), partial_[slot], Then(place, task.part())),
          Squeeze(state[slot], {0})));
    }
    RETURN_IF_ERROR(run(std::move(task).Finish()));
    return MergeParts(run);
  }

 private:
  SymInt RowBlocks() const {
    return CeilDiv(call_.queries() * blocks_.folded_heads, blocks_.rows);
  }

  // Returns the block's place among those of all heads.
  Indices TakeBlock(HeadTask& task) const {
    const SymInt block = task.OneOf("queries", RowBlocks());
    task.MoveTo(block * blocks_.rows);
    return Then(task.head(), block);
  }

  absl::Status AddPartialStates() {
    for (const Shape& state : state_shapes_) {
      Shape shape = FoldedBatch(call_, blocks_);
      shape.insert(shape.end(), {RowBlocks(), blocks_.parts});
      shape.insert(shape.end(), state.begin() + 1, state.end());
      const Tensor states = builder_.Temporary(dtype_, shape);
      RETURN_IF_ERROR(states.status());
      partial_.push_back(states.AsView().value());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Tuple> ReducePart(HeadTask& task) const {
    const SymInt length = CeilDiv(call_.keys(), blocks_.parts);
    const SymInt first =
        task.Bind("part_begin", task.part() * length, call_.keys());
    const Extent part = {first,
                         task.Bind("part_count", call_.keys() - first, length)};
    const Tensor given = task.ByQuery(call_.query);
    const Tensor scaled =
        blocks_.multiplies_halves ? given : Wide(given) * task.Scale();
    const Tensor queries = blocks_.has_dot_products
                               ? Transposed(task.builder().Materialize(scaled))
                               : task.builder().Materialize(Transposed(scaled));
    ASSIGN_OR_RETURN(const Extent keys, task.KeysThatCount(part, {queries}));
    return average_.ReduceInBlocks(
        task, "keys", keys, blocks_.keys, state_shapes_, kKeyAxis,
        [&](const Extent& block) {
          return SoftmaxAverage::Terms(
              task.Scores(queries, block),
              Unsqueeze(Wide(RowsOf(task.ByKey(call_.value), block)), 1));
        });
  }

  absl::Status MergeParts(TaskSink run) const {
    HeadTask task(builder_, call_, blocks_, 1);
    const Indices place = TakeBlock(task);
    const SymInt parts = task.Bind("parts", blocks_.parts, blocks_.parts);
    Tuple states;
    for (View stored : partial_) {
      stored.shape[place.size()] = parts;
      states.push_back(Subtensor(task.builder(), stored, place));
    }
    RETURN_IF_ERROR(Finish(task, average_.Reduce(states, kKeyAxis)));
    return run(std::move(task).Finish());
  }

  absl::Status Finish(HeadTask& task, const Tuple& state) const {
    const auto [y, log_sum] = average_.Finish(state, kKeyAxis, call_.keys());
    RETURN_IF_ERROR(task.StoreByQuery(call_.y, y));
    if (!call_.log_sum) return absl::OkStatus();
    return task.StoreByQuery(*call_.log_sum, Unsqueeze(log_sum, 1));
  }

  Builder& builder_;
  const AttentionCall& call_;
  const AttentionBlocks& blocks_;
  const DType dtype_;
  const SoftmaxAverage average_;
  const std::vector<Shape> state_shapes_;
  std::vector<View> partial_;  // [batch..., blocks, parts, slot...]
};

// The parts of a head take turns at its rows. Each adds to sums of its own for
// the keys and the values, so no two tasks write one element.
class Gradient {
 public:
  Gradient(Builder& builder, const AttentionCall& call,
           const AttentionBlocks& blocks)
      : builder_(builder),
        call_(call),
        blocks_(blocks),
        rows_per_turn_(RoundUp(kRowsPerTurn, blocks.rows)),
        turns_(CeilDiv(call.queries(), rows_per_turn_)),
        parts_(Max(Min(blocks.parts, turns_), 1)) {}

  absl::Status Run(TaskSink run) && {
    const Tensor key_sums = SumsFor(call_.of_operands[1]);
    const Tensor value_sums = SumsFor(call_.of_operands[2]);
    RETURN_IF_ERROR(key_sums.status());
    RETURN_IF_ERROR(value_sums.status());

    HeadTask task(builder_, call_, blocks_, parts_);
    const Tensor of_keys = ClearOwn(task, key_sums);
    const Tensor of_values = ClearOwn(task, value_sums);
    const auto take_turn = [&](const SymInt& round) {
      const SymInt first =
          (round * blocks_.parts + task.part()) * rows_per_turn_;
      const SymInt rows = Min(call_.queries() - first, rows_per_turn_);
      return task.For("queries", CeilDiv(rows, blocks_.rows),
                      [&](const SymInt& block) {
                        task.MoveTo(first + block * blocks_.rows);
                        return AddBlock(task, of_keys, of_values);
                      });
    };
    RETURN_IF_ERROR(task.For(
        "round", CeilDiv(turns_ - task.part(), blocks_.parts), take_turn));
    RETURN_IF_ERROR(run(std::move(task).Finish()));

    RETURN_IF_ERROR(AddUp(key_sums, call_.of_operands[1]));
    return AddUp(value_sums, call_.of_operands[2]);
  }

 private:
  bool HasOneWriter(const View& result) const {
    return parts_ == 1 && result.shape[1] == call_.y.shape[1];
  }

  // [batch, heads, parts, keys, features]
  Tensor SumsFor(const View& result) const {
    const Tensor whole = builder_.Read(result);
    if (HasOneWriter(result)) return Unsqueeze(whole, 2);
    return builder_.Temporary(whole.dtype(),
                              {call_.y.shape[0], call_.y.shape[1], parts_,
                               call_.keys(), WidthOf(result)});
  }

  static Tensor ClearOwn(HeadTask& task, const Tensor& sums) {
    Tensor own = Subtensor(task.builder(), sums.AsView().value(),
                           Then(task.head(), task.part()));
    RETURN_IF_ERROR(
        task.builder().Assign(own, Expand(ScalarLike(own, 0), own.shape())));
    return own;
  }

  absl::Status AddUp(const Tensor& sums, const View& result) const {
    if (HasOneWriter(result)) return absl::OkStatus();
    const Tensor by_group = SplitAxis(sums, 1, result.shape[1]);
    return builder_.Assign(
        builder_.Read(result),
        Squeeze(Reduce(Combiner::kAdd, by_group, {2, 3}), {2, 3}));
  }

  absl::Status AddBlock(HeadTask& task, const Tensor& of_keys,
                        const Tensor& of_values) const {
    Builder& builder = task.builder();
    const Tensor queries =
        builder.Materialize(task.ByQuery(call_.query) * task.Scale());
    const Tensor of_y = builder.Materialize(task.ByQuery(call_.of_y.value()));
    const Tensor query_columns = builder.Materialize(Transposed(queries));
    const Tensor of_y_columns = builder.Materialize(Transposed(of_y));
    const Tensor log_sums =
        builder.Materialize(Transposed(task.ByQuery(call_.log_sum.value())));
    const Tensor means =
        Transposed(Reduce(Combiner::kAdd, of_y * task.ByQuery(call_.y), {1}));
    const Tensor of_queries =
        builder.Materialize(Expand(ScalarLike(queries, 0), queries.shape()));
    ASSIGN_OR_RETURN(const Extent all,
                     task.KeysThatCount({0, call_.keys()},
                                        {queries, of_y, log_sums, means}));

    // The rows that pad the block add nothing to the keys and the values.
    const Extent rows = {0, task.row_count()};
    const auto add_product = [&](const Tensor& sums, const Tensor& a,
                                 const Tensor& b) {
      return builder.Assign(sums, sums + MatrixProduct(a, b));
    };
    const auto add_keys = [&](const Extent& keys) {
      const Tensor scores =
          builder.Materialize(task.Scores(query_columns, keys));
      const Tensor weights = builder.Materialize(Exp(scores - log_sums));
      RETURN_IF_ERROR(add_product(RowsOf(of_values, keys),
                                  Transposed(RowsOf(Transposed(weights), rows)),
                                  RowsOf(of_y, rows)));
      const Tensor of_weights =
          MatrixProduct(RowsOf(task.ByKey(call_.value), keys), of_y_columns);
      const Tensor of_scores =
          Transposed(builder.Materialize((of_weights - means) * weights));
      RETURN_IF_ERROR(add_product(RowsOf(of_keys, keys),
                                  Transposed(RowsOf(of_scores, rows)),
                                  RowsOf(queries, rows)));
      return add_product(of_queries, of_scores,
                         RowsOf(task.ByKey(call_.key), keys));
    };
    RETURN_IF_ERROR(task.ForBlocks("keys", all, blocks_.keys, add_keys));
    return task.StoreByQuery(call_.of_operands[0], of_queries * task.Scale());
  }

  Builder& builder_;
  const AttentionCall& call_;
  const AttentionBlocks& blocks_;
  const int64_t rows_per_turn_;
  const SymInt turns_;
  const SymInt parts_;  // Those that get a turn.
};

}  // namespace

absl::StatusOr<AttentionCall> AttentionCall::Of(const Sdfg& sdfg,
                                                const LibraryNode& node) {
  AttentionCall call;
  ASSIGN_OR_RETURN(call.options, ReadAttentionOptions(node.attributes));
  std::vector<std::optional<View>> inputs = node.inputs;
  View log_sum = node.outputs[1];
  call.y = node.outputs[0];
  if (node.op == "attention_gradient") {
    call.of_y = inputs[0];
    call.y = inputs[1].value();
    log_sum = inputs[2].value();
    call.of_operands = node.outputs;
    inputs.erase(inputs.begin(), inputs.begin() + 3);
  }
  inputs.resize(5);
  call.query = inputs[0].value();
  call.key = inputs[1].value();
  call.value = inputs[2].value();
  if (inputs[3]) call.mask = AsMask(*inputs[3]);
  if (inputs[4]) call.visible = AsMask(*inputs[4]);
  log_sum.shape.emplace_back(1);
  call.log_sum = log_sum;

  if (IsHalf(sdfg[call.y.memlet.container].dtype)) {
    return Unsupported("it computes in halves");
  }
  const auto rows_of = [](const View& view) {
    return Shape(view.shape.begin(), view.shape.end() - 1);
  };
  for (const View& view : {call.query, call.key, call.value, call.y}) {
    if (Product(view.shape) == 0) return Unsupported("an operand is empty");
  }
  if (rows_of(log_sum) != rows_of(call.y) ||
      LengthOf(call.query) != call.queries() ||
      LengthOf(call.value) != call.keys() ||
      (call.of_y && (call.of_y->shape != call.y.shape ||
                     rows_of(call.query) != rows_of(call.y) ||
                     call.of_operands[0].shape != call.query.shape))) {
    return Unsupported("its scores are broadcast");
  }
  return call;
}

int64_t AttentionCall::SharingHeads() const {
  const SymInt heads = HeadsOf(y);
  const auto sharing = [&](const View& view) -> int64_t {
    const SymInt each = FloorDiv(heads, HeadsOf(view));
    if (each * HeadsOf(view) != heads) return 1;
    return each.AsConstant().value_or(1) * RepeatedHeads(view);
  };
  return std::gcd(sharing(key), sharing(value));
}

absl::StatusOr<std::vector<View>> SeenKeys(Builder& builder,
                                           const AttentionCall& call) {
  const auto read = [&](const std::optional<View>& mask) {
    return mask ? std::optional(builder.Read(*mask)) : std::nullopt;
  };
  const Tensor no_products =
      Expand(ScalarLike(builder.Read(call.y), 0),
             {call.options.is_causal ? call.queries() : 1, call.keys()});
  const Tensor is_hidden =
      Equal(MaskScores(no_products, read(call.mask), read(call.visible),
                       call.options, IsKeyInPast),
            kHidden);
  const Tensor key = Iota(builder, {call.keys()}, 0);
  const Tensor first = Reduce(
      Combiner::kMin, Where(is_hidden, SizeLike(key, call.keys()), key), {-1});
  const Tensor end = Reduce(Combiner::kMax, Where(is_hidden, 0, key + 1), {-1});
  RETURN_IF_ERROR(first.status());
  RETURN_IF_ERROR(end.status());
  return std::vector{first.AsView().value(), end.AsView().value()};
}

absl::StatusOr<View> TransposeInBlocks(Builder& builder, const View& mask,
                                       const SymInt& blocks, int64_t rows) {
  Shape shape = mask.shape;
  shape.end()[-2] = blocks * rows;
  Shape stored_shape = shape;
  stored_shape.end()[-2] = blocks;
  const Tensor stored = builder.Materialize(
      builder.Compute(Then(stored_shape, rows), [&](Indices i) {
        i.end()[-3] = Min(i.end()[-3] * rows + i.back(), LengthOf(mask) - 1);
        i.pop_back();
        return builder.Read(mask)(i);
      }));
  RETURN_IF_ERROR(stored.status());
  return builder
      .Compute(shape,
               [&](Indices i) {
                 const SymInt query = i.end()[-2];
                 i.end()[-2] = FloorDiv(query, rows);
                 return stored(Then(i, Mod(query, rows)));
               })
      .AsView()
      .value();
}

absl::Status AttendInBlocks(Builder& builder, const AttentionCall& call,
                            const AttentionBlocks& blocks, TaskSink run) {
  return call.of_y ? Gradient(builder, call, blocks).Run(run)
                   : Forward(builder, call, blocks).Run(run);
}

}  // namespace polyloom::ops
