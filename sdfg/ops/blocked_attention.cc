#include "sdfg/ops/blocked_attention.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/attention_formulas.h"
#include "sdfg/ops/head_task.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/serial.h"
#include "sdfg/ops/tuple_reduction.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::ops {
namespace {

constexpr int64_t kKeyAxis = -2;  // Of a block of scores.
constexpr int64_t kMostRepeatedHeads = 128;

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

class Forward {
 public:
  Forward(Builder& builder, const AttentionCall& call,
          const AttentionBlocks& blocks)
      : builder_(builder),
        call_(call),
        blocks_(blocks),
        dtype_(Widened(builder.Read(call.y).dtype())),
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
    return blocks_.keeps_rows_apart ? MergeAtOnce() : MergeParts(run);
  }

 private:
  SymInt RowBlocks() const {
    return CeilDiv(call_.queries() * blocks_.folded_heads, blocks_.rows);
  }

  // Returns the block's place among those of all heads.
  Indices TakeBlock(HeadTask& task) const {
    const SymInt block = task.OneBlockOfRows(RowBlocks());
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
    const Tensor scaled = task.Queries();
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

  absl::Status MergeAtOnce() const {
    Tuple states;
    for (const View& stored : partial_) states.push_back(builder_.Read(stored));
    const auto [y, log_sum] = average_.Finish(average_.Reduce(states, kKeyAxis),
                                              kKeyAxis, call_.keys());
    RETURN_IF_ERROR(StoreBlocks(call_.y, y));
    if (!call_.log_sum) return absl::OkStatus();
    return StoreBlocks(*call_.log_sum, Unsqueeze(log_sum, -1));
  }

  // `blocks` is [batch..., blocks, rows, width].
  absl::Status StoreBlocks(const View& view, const Tensor& blocks) const {
    RETURN_IF_ERROR(blocks.status());
    const Tensor result = builder_.Read(view);
    const auto element = [&](Indices i) {
      SymInt row = i.end()[-2];
      if (i.size() > 2) {
        SymInt& head = i.end()[-3];
        row = row * blocks_.folded_heads + Mod(head, blocks_.folded_heads);
        head = FloorDiv(head, blocks_.folded_heads);
      }
      i.end()[-2] = FloorDiv(row, blocks_.rows);
      i.insert(i.end() - 1, Mod(row, blocks_.rows));
      return Cast(blocks(i), result.dtype());
    };
    return builder_.Assign(result, builder_.Compute(view.shape, element));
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
      Expand(ScalarLike(Wide(builder.Read(call.y)), 0),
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
  return call.of_y ? AttendBackwards(builder, call, blocks, run)
                   : Forward(builder, call, blocks).Run(run);
}

}  // namespace polyloom::ops
