// The gradient of attention, in blocks. The weights of each block are computed
// again from the log-sum-exp.

#include <cstdint>
#include <utility>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/contraction.h"
#include "sdfg/ops/head_task.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// Each part of a gradient has its own sums for all keys. So many rows pay for
// clearing and adding these.
constexpr int64_t kRowsPerTurn = 192;

// A block of queries, as the gradient of its scores needs it.
struct QueryBlock {
  // Each has a column for each query.
  Tensor queries;
  Tensor of_y;
  Tensor log_sums;
  Tensor means;  // Of the weights' gradient, under the weights.

  // These are [keys, rows].
  Tensor Weights(HeadTask& task, const Extent& keys) const {
    Builder& builder = task.builder();
    return builder.Materialize(
        Exp(builder.Materialize(task.Scores(queries, keys)) - log_sums));
  }
  Tensor OfScores(const Tensor& weights, const Tensor& values) const {
    return weights.builder().Materialize(
        (MatrixProduct(Wide(values), Wide(of_y)) - means) * weights);
  }
};

Tensor Zeros(Builder& builder, const Tensor& like) {
  return builder.Materialize(Expand(ScalarLike(Wide(like), 0), like.shape()));
}

absl::Status AddProduct(const Tensor& sums, const Tensor& a, const Tensor& b) {
  RETURN_IF_ERROR(sums.status());
  return sums.builder().Assign(sums, sums + MatrixProduct(a, Wide(b)));
}

// The rows that pad a block add nothing to the keys and the values.
absl::Status AddToKeys(HeadTask& task, const Tensor& sums, const Tensor& scores,
                       const Tensor& by_query) {
  const Extent rows = {0, task.row_count()};
  return AddProduct(sums, Transposed(RowsOf(Transposed(scores), rows)),
                    RowsOf(by_query, rows));
}

// Each head has sums of its own for the keys and the values, so no two tasks
// write one element.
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
    RETURN_IF_ERROR(blocks_.keeps_rows_apart
                        ? InTwoPasses(key_sums, value_sums, run)
                        : InTurns(key_sums, value_sums, run));
    RETURN_IF_ERROR(AddUp(key_sums, call_.of_operands[1]));
    return AddUp(value_sums, call_.of_operands[2]);
  }

 private:
  absl::Status InTwoPasses(const Tensor& key_sums, const Tensor& value_sums,
                           TaskSink run) const {
    const Tensor means = Reduce(
        Combiner::kAdd,
        Wide(builder_.Read(call_.of_y.value())) * Wide(builder_.Read(call_.y)),
        {-1});
    RETURN_IF_ERROR(means.status());
    RETURN_IF_ERROR(OfQueries(means.AsView().value(), run));
    return OfKeys(means.AsView().value(), key_sums, value_sums, run);
  }

  // The parts of a head take turns at its rows.
  absl::Status InTurns(const Tensor& key_sums, const Tensor& value_sums,
                       TaskSink run) const {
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
    return run(std::move(task).Finish());
  }

  bool HasOneWriter(const View& result) const {
    return parts_ == 1 && result.shape[1] == call_.y.shape[1];
  }

  // [batch, heads, parts, keys, features]
  Tensor SumsFor(const View& result) const {
    const Tensor whole = builder_.Read(result);
    if (HasOneWriter(result)) return Unsqueeze(whole, 2);
    return builder_.Temporary(Widened(whole.dtype()),
                              {call_.y.shape[0], call_.y.shape[1], parts_,
                               call_.keys(), WidthOf(result)});
  }

  static Tensor OwnOf(HeadTask& task, const Tensor& sums) {
    return Subtensor(task.builder(), sums.AsView().value(),
                     Then(task.head(), task.part()));
  }

  static Tensor ClearOwn(HeadTask& task, const Tensor& sums) {
    Tensor own = OwnOf(task, sums);
    RETURN_IF_ERROR(
        task.builder().Assign(own, Expand(ScalarLike(own, 0), own.shape())));
    return own;
  }

  absl::Status AddUp(const Tensor& sums, const View& result) const {
    if (HasOneWriter(result)) return absl::OkStatus();
    const Tensor by_group = SplitAxis(sums, 1, result.shape[1]);
    return builder_.Assign(
        builder_.Read(result),
        Cast(Squeeze(Reduce(Combiner::kAdd, by_group, {2, 3}), {2, 3}),
             builder_.Read(result).dtype()));
  }

  absl::Status AddBlock(HeadTask& task, const Tensor& of_keys,
                        const Tensor& of_values) const {
    Builder& builder = task.builder();
    const Tensor queries = builder.Materialize(task.Queries());
    const Tensor of_y = builder.Materialize(task.ByQuery(call_.of_y.value()));
    const QueryBlock block = {
        builder.Materialize(Transposed(queries)),
        builder.Materialize(Transposed(of_y)),
        builder.Materialize(Transposed(task.ByQuery(call_.log_sum.value()))),
        Transposed(Reduce(Combiner::kAdd, of_y * task.ByQuery(call_.y), {1}))};
    const Tensor of_queries = Zeros(builder, queries);
    ASSIGN_OR_RETURN(
        const Extent all,
        task.KeysThatCount({0, call_.keys()},
                           {queries, of_y, block.log_sums, block.means}));
    const auto add_keys = [&](const Extent& keys) {
      const Tensor weights = block.Weights(task, keys);
      RETURN_IF_ERROR(AddToKeys(task, RowsOf(of_values, keys), weights, of_y));
      const Tensor of_scores =
          block.OfScores(weights, RowsOf(task.ByKey(call_.value), keys));
      RETURN_IF_ERROR(
          AddToKeys(task, RowsOf(of_keys, keys), of_scores, queries));
      return AddProduct(of_queries, Transposed(of_scores),
                        RowsOf(task.ByKey(call_.key), keys));
    };
    RETURN_IF_ERROR(task.ForBlocks("keys", all, blocks_.keys, add_keys));
    return task.StoreByQuery(call_.of_operands[0], of_queries * task.Scale());
  }

  QueryBlock InPlace(HeadTask& task, const View& means) const {
    return {Transposed(task.Queries()),
            Transposed(task.ByQuery(call_.of_y.value())),
            Transposed(task.ByQuery(call_.log_sum.value())),
            Transposed(task.ByQuery(means))};
  }

  // A task takes a block of queries through the keys.
  absl::Status OfQueries(const View& means, TaskSink run) const {
    HeadTask task(builder_, call_, blocks_, 1);
    task.MoveTo(task.OneBlockOfRows(CeilDiv(call_.queries(), blocks_.rows)) *
                blocks_.rows);
    QueryBlock block = InPlace(task, means);
    for (Tensor* row : {&block.log_sums, &block.means}) {
      *row = task.builder().Materialize(*row);
    }
    const Tensor sums = Zeros(task.builder(), task.ByQuery(call_.query));
    ASSIGN_OR_RETURN(const Extent all,
                     task.KeysThatCount({0, call_.keys()}, {}));
    const auto add_keys = [&](const Extent& keys) {
      const Tensor of_scores = block.OfScores(
          block.Weights(task, keys), RowsOf(task.ByKey(call_.value), keys));
      return AddProduct(sums, Transposed(of_scores),
                        RowsOf(task.ByKey(call_.key), keys));
    };
    RETURN_IF_ERROR(task.ForBlocks("keys", all, blocks_.keys, add_keys));
    RETURN_IF_ERROR(
        task.StoreByQuery(call_.of_operands[0], sums * task.Scale()));
    return run(std::move(task).Finish());
  }

  // A task takes a block of keys through the queries.
  absl::Status OfKeys(const View& means, const Tensor& key_sums,
                      const Tensor& value_sums, TaskSink run) const {
    AttentionBlocks blocks = blocks_;
    std::swap(blocks.rows, blocks.keys);
    HeadTask task(builder_, call_, blocks, 1);
    const SymInt first =
        task.OneOf("keys", CeilDiv(call_.keys(), blocks.keys)) * blocks.keys;
    const Extent keys = {
        first, task.Bind("key_count", call_.keys() - first, blocks.keys)};
    const Tensor values = RowsOf(task.ByKey(call_.value), keys);
    const Tensor of_keys =
        Zeros(task.builder(), RowsOf(task.ByKey(call_.key), keys));
    const Tensor of_values = Zeros(task.builder(), values);

    const SymInt all = CeilDiv(call_.queries(), blocks.rows);
    SymInt skipped = 0;
    if (call_.options.is_causal && !call_.magnitudes.empty()) {
      skipped = task.Bind(
          "skipped",
          Select(task.HeadMaySkip()({0, 0}),
                 Scalar::Index(FloorDiv(first, blocks.rows)), Scalar::Index(0)),
          all);
    }
    RETURN_IF_ERROR(task.For("queries", all - skipped, [&](const SymInt& next) {
      task.MoveTo((skipped + next) * blocks.rows);
      const QueryBlock block = InPlace(task, means);
      const Tensor weights = block.Weights(task, keys);
      RETURN_IF_ERROR(
          AddToKeys(task, of_values, weights, Transposed(block.of_y)));
      return AddToKeys(task, of_keys, block.OfScores(weights, values),
                       task.ByQuery(call_.query));
    }));
    for (const auto& [sums, own] : {std::pair(key_sums, of_keys * task.Scale()),
                                    std::pair(value_sums, of_values)}) {
      RETURN_IF_ERROR(task.builder().Assign(RowsOf(OwnOf(task, sums), keys),
                                            Cast(own, sums.dtype())));
    }
    return run(std::move(task).Finish());
  }

  Builder& builder_;
  const AttentionCall& call_;
  const AttentionBlocks& blocks_;
  const int64_t rows_per_turn_;
  const SymInt turns_;
  const SymInt parts_;  // Those that get a turn.
};

}  // namespace

absl::Status AttendBackwards(Builder& builder, const AttentionCall& call,
                             const AttentionBlocks& blocks, TaskSink run) {
  return Gradient(builder, call, blocks).Run(run);
}

}  // namespace polyloom::ops
