#include "passes/algorithms/tile_attention.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "passes/algorithms/attention_mask.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/fusion/subprogram.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/attention.h"
#include "sdfg/ops/contraction.h"
#include "sdfg/ops/expand.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using ops::kHidden;
using Softmax = ops::AttentionOptions::Softmax;

// With these, a task's locals fit its stack and the L2 cache.
constexpr int64_t kMaxFeatures = 256;
constexpr int64_t kBlockKeys = 256;
// A count of keys that varies is rounded up to this, which the rows of common
// register tiles divide.
constexpr int64_t kKeyGranule = 12;
// Reading all keys and values once more takes as long as this many queries.
constexpr int64_t kQueriesPerPass = 4;

// The most scores of a head that may be stored because they are typically few.
constexpr int64_t kMostStoredScores = int64_t{1} << 18;

enum Operand : uint8_t {
  kQuery,
  kKey,
  kValue,
  kMask,
  kVisible,
  kKeyRanges,
  // Where keys may be skipped: the sum of squares of each matrix of the query,
  // and behind it those of the key and the value.
  kSquares,
};

Shape BatchOf(const View& view) {
  return {view.shape.begin(), view.shape.end() - 2};
}
SymInt LengthOf(const View& view) { return view.shape.end()[-2]; }

int64_t BlockQueries(const Sdfg& sdfg, const Node& node,
                     const ScheduleOptions& options) {
  const int64_t step = 2 * options.target.Lanes(DType::kFloat32);
  const int64_t queries = Typical(LengthOf(node.As<LibraryNode>()->outputs[0]));
  std::vector<int64_t> sizes = {2 * step, 3 * step, step};
  if (queries <= step / 2) sizes.push_back(step / 2);
  std::ranges::stable_sort(sizes, {}, [&](int64_t size) {
    return CeilQuotient(queries, size) * (size + kQueriesPerPass);
  });
  return ChooseSize(options.chooser, "block of queries", FormOfCall(sdfg, node),
                    sizes);
}

// Builds the kernel for a call whose masks are the parts of BlockedMasks.
//
// Scores are held as [keys, queries]. So the softmax reduces across vectors and
// not within them, and only the queries have to be transposed.
class AttentionTiler {
 public:
  AttentionTiler(Sdfg& sdfg, const Node& node, int64_t size,
                 const ScheduleOptions& options)
      : sdfg_(sdfg),
        call_(*node.As<LibraryNode>()),
        location_(node.location),
        options_(options),
        size_(size) {
    for (const SymInt& extent : BatchOf(call_.outputs[0])) {
      AddTaskDimension(absl::StrCat("head", tasks_.size()), extent);
    }
    AddTaskDimension("queries", CeilDiv(LengthOf(call_.outputs[0]), size_));
    first_query_ = tasks_.back().iterator * size_;
  }

  absl::StatusOr<Body> Run() && {
    ASSIGN_OR_RETURN(form_, ops::ReadAttentionOptions(call_.attributes));
    const SymInt features = call_.inputs[kQuery]->shape.back();
    queries_ = AddState("queries", {features, size_});
    peaks_ = AddState("peaks", {1, size_});
    totals_ = AddState("totals", {1, size_});
    sums_ = AddState("sums", {size_, call_.outputs[0].shape.back()});

    Body task;
    RETURN_IF_ERROR(Add(task, [&](Builder& b) { return Start(b); }));
    RETURN_IF_ERROR(AddKeyLoop(task));
    RETURN_IF_ERROR(Add(task, [&](Builder& b) { return Finish(b); }));

    const SymInt work =
        Product(call_.outputs[0].shape) * LengthOf(*call_.inputs[kKey]);
    for (Dimension& dimension : tasks_) {
      dimension.schedule = ParallelIfWorthwhile(8 * work);
    }
    return Body{
        MapNode(tasks_, std::move(task), {queries_, peaks_, totals_, sums_})};
  }

 private:
  void AddTaskDimension(std::string name, const SymInt& extent) {
    tasks_.push_back(FreshDimension(sdfg_, std::move(name), extent));
    outer_.push_back(tasks_.back().iterator);
  }

  ContainerId AddState(std::string_view name, Shape shape) {
    return AddLocal(sdfg_, call_.outputs[0].memlet.container, name,
                    std::move(shape));
  }

  // Appends what `build` writes to `body`, with a schedule.
  absl::Status Add(Body& body,
                   absl::FunctionRef<absl::Status(Builder&)> build) {
    Body nests;
    Builder builder(sdfg_, nests);
    builder.set_location(location_);
    const size_t old_count = sdfg_.containers().size();
    RETURN_IF_ERROR(build(builder));
    const std::vector<ContainerId> all = sdfg_.ContainerIds();
    ASSIGN_OR_RETURN(
        Node scheduled,
        ScheduleSubprogram(sdfg_, std::move(nests), outer_,
                           absl::MakeSpan(all).subspan(old_count), options_));
    body.push_back(std::move(scheduled));
    return absl::OkStatus();
  }

  // An element of the task's own matrix of `view`. Heads may share a matrix.
  Scalar Element(Builder& builder, const View& view, const Indices& last) {
    Indices indices;
    const Shape batch(view.shape.begin(), view.shape.end() - std::ssize(last));
    auto task = tasks_.end() - 1 - std::ssize(batch);
    for (const SymInt& size : batch) {
      const SymInt head = task->iterator;
      indices.push_back(size == 1 ? 0
                        : size == task->end
                            ? head
                            : FloorDiv(head, FloorDiv(task->end, size)));
      ++task;
    }
    indices.insert(indices.end(), last.begin(), last.end());
    return builder.Read(view)(indices);
  }

  absl::Status Start(Builder& builder) {
    const View& query = *call_.inputs[kQuery];
    const auto features = static_cast<double>(Typical(query.shape.back()));
    const double scale = form_.scale.value_or(1 / std::sqrt(features));
    // The last block repeats the last query.
    const Tensor queries =
        builder.Compute(sdfg_[queries_].shape, [&](const Indices& i) {
          return Element(builder, query,
                         {Min(first_query_ + i[1], LengthOf(query) - 1), i[0]});
        });
    RETURN_IF_ERROR(builder.Assign(builder.Read(queries_), queries * scale));
    for (const auto& [id, value] :
         {std::pair(peaks_, kHidden), {totals_, 0}, {sums_, 0}}) {
      RETURN_IF_ERROR(
          builder.Assign(builder.Read(id),
                         builder.Fill(sdfg_[id].shape,
                                      Literal::Float(DType::kFloat32, value))));
    }
    return absl::OkStatus();
  }

  SymInt AddLet(Body& body, std::string name, const SymInt& least,
                const SymInt& most, const Scalar& value) {
    Let let = Let::Of(UnusedName(sdfg_, std::move(name)), least, most, value);
    let.symbol.typical = Typical(most);
    outer_.push_back(let.symbol);
    body.push_back({std::move(let), location_});
    return outer_.back();
  }

  // Whether all scores and values of the task's head are finite. Only then does
  // a hidden key add nothing to a result.
  Scalar IsModerate(Builder& builder) {
    const auto squares = [&](Operand operand) {
      return Element(builder, *call_.inputs[kSquares + operand], {0, 0});
    };
    const Scalar all = squares(kQuery) + squares(kKey) + squares(kValue);
    return Scalar::Apply(ScalarOp::kLt, {all, LiteralLike(all, -kHidden)});
  }

  absl::Status AddKeyLoop(Body& task) {
    const size_t outer_count = outer_.size();
    const SymInt length = LengthOf(*call_.inputs[kKey]);
    SymInt begin = 0;
    SymInt end = length;
    if (call_.inputs[kSquares]) {
      Builder builder(sdfg_, task);
      const Scalar may_skip = IsModerate(builder);
      Scalar end_seen = Scalar::Index(end);
      if (const std::optional<View>& ranges = call_.inputs[kKeyRanges]) {
        const Tensor table = builder.Read(*ranges);
        const SymInt block = tasks_.back().iterator;
        end_seen = table({block, 1});
        begin = AddLet(task, "first_key", 0, length,
                       Select(may_skip, table({block, 0}), Scalar::Index(0)));
      }
      if (form_.is_causal) {
        end_seen = Scalar::Apply(
            ScalarOp::kMin, {end_seen, Scalar::Index(first_query_ + size_)});
      }
      end = AddLet(task, "end_key", 0, length,
                   Select(may_skip, end_seen, Scalar::Index(length)));
    }

    const Dimension keys =
        FreshDimension(sdfg_, "keys", CeilDiv(end - begin, kBlockKeys));
    outer_.push_back(keys.iterator);
    const SymInt first = begin + keys.iterator * kBlockKeys;
    Body step;
    SymInt count = Min(end - first, kBlockKeys);
    if (!count.AsConstant()) {
      count = AddLet(step, "key_count", 1,
                     std::clamp<int64_t>(length.Bounds().max, 1, kBlockKeys),
                     Scalar::Index(count));
    }
    RETURN_IF_ERROR(Add(
        step, [&](Builder& builder) { return Update(builder, first, count); }));
    task.push_back(
        {Loop{keys.iterator, 0, keys.end, 1, std::move(step)}, location_});
    outer_.resize(outer_count);
    return absl::OkStatus();
  }

  // For `count` keys from `first` on.
  Tensor Scores(Builder& builder, const SymInt& first, const SymInt& count) {
    const View& key = *call_.inputs[kKey];
    const SymInt rows =
        count.AsConstant() ? count : CeilDiv(count, kKeyGranule) * kKeyGranule;
    const auto key_of = [&](const SymInt& row) {
      return Min(first + row, LengthOf(key) - 1);
    };
    const Tensor products = ops::MatrixProduct(
        builder.Compute({rows, key.shape.back()},
                        [&](const Indices& i) {
                          return Element(builder, key, {key_of(i[0]), i[1]});
                        }),
        builder.Read(queries_));
    RETURN_IF_ERROR(products.status());
    const Tensor scores = builder.Compute({rows, size_}, [&](const Indices& i) {
      const SymInt query = first_query_ + i[1];
      const auto bias = [&](const View& mask) {
        return Element(builder, mask,
                       {LengthOf(mask) == 1 ? 0 : key_of(i[0]),
                        mask.shape.back() == 1 ? 0 : query});
      };
      Scalar score = products(i);
      if (const std::optional<View>& visible = call_.inputs[kVisible]) {
        score = Select(Scalar::Apply(ScalarOp::kEq,
                                     {bias(*visible), LiteralLike(score, 0)}),
                       score, LiteralLike(score, form_.fill));
      }
      if (call_.inputs[kMask]) score = score + bias(*call_.inputs[kMask]);
      if (!form_.is_causal) return score;
      return Select(Scalar::Holds(LessEqual(first + i[0], query)), score,
                    form_.OfLaterKey(score));
    });
    const Tensor stored = builder.Materialize(scores);
    RETURN_IF_ERROR(stored.status());
    return builder.Compute({count, size_}, stored);
  }

  // `sums` and `totals` are relative to the exponential of `peaks`.
  absl::Status Update(Builder& builder, const SymInt& first,
                      const SymInt& count) {
    const Tensor scores = Scores(builder, first, count);
    const Tensor old_peaks = builder.Read(peaks_);
    const Tensor peaks = builder.Materialize(
        Maximum(old_peaks, Reduce(Combiner::kMax, scores, {0})));
    const Tensor shift = builder.Materialize(Shift(peaks));
    const Tensor decay = builder.Materialize(Exp(old_peaks - shift));
    RETURN_IF_ERROR(builder.Assign(old_peaks, peaks));
    const Tensor terms = builder.Materialize(Exp(scores - shift));
    const Tensor totals = builder.Read(totals_);
    RETURN_IF_ERROR(builder.Assign(
        totals, totals * decay + Reduce(Combiner::kAdd, terms, {0})));

    const View& value = *call_.inputs[kValue];
    const Tensor values =
        builder.Compute({count, value.shape.back()}, [&](const Indices& i) {
          return Element(builder, value, {first + i[0], i[1]});
        });
    const Tensor sums = builder.Read(sums_);
    return builder.Assign(
        sums, sums * Transpose(decay, 0, 1) +
                  ops::MatrixProduct(Transpose(terms, 0, 1), values));
  }

  absl::Status Finish(Builder& builder) {
    const Tensor peaks = builder.Read(peaks_);
    Tensor totals = builder.Read(totals_);
    // Dividing the sums of a hidden row by its total gives NaN.
    const Tensor is_zero =
        form_.softmax == Softmax::kPlain
            ? Equal(SizeLike(totals, LengthOf(*call_.inputs[kKey])), 0)
            : Equal(totals, 0);
    totals = Where(is_zero, 1, totals);
    Tensor y = builder.Read(sums_) *
               Transpose(builder.Materialize(1.0 / totals), 0, 1);
    if (form_.softmax == Softmax::kNanToZero) {
      y = Where(Transpose(Equal(peaks * 0.0, 0), 0, 1), y, 0);
    }
    RETURN_IF_ERROR(Store(builder, call_.outputs[0], y));
    if (call_.outputs.size() == 1) return absl::OkStatus();
    return Store(builder, call_.outputs[1],
                 Squeeze(Shift(peaks) + Log(totals), {0}));
  }

  // Stores the rows of `block` that are queries.
  absl::Status Store(Builder& builder, const View& output,
                     const Tensor& block) {
    RETURN_IF_ERROR(block.status());
    Shape shape = block.shape();
    shape[0] = Min(size_, LengthOf(call_.outputs[0]) - first_query_);
    return builder.Assign(builder.Compute(shape,
                                          [&](Indices i) {
                                            i[0] = i[0] + first_query_;
                                            return Element(builder, output, i);
                                          }),
                          builder.Compute(shape, block));
  }

  static Tensor Shift(const Tensor& peaks) {
    return Where(Equal(peaks, kHidden), 0, peaks);
  }

  Sdfg& sdfg_;
  const LibraryNode& call_;
  const SourceLocation& location_;
  const ScheduleOptions& options_;
  ops::AttentionOptions form_;
  const int64_t size_;  // Of a block of queries.
  Dimensions tasks_;    // The batch, then the blocks.
  SymInt first_query_;
  std::vector<Symbol> outer_;  // All that is bound around the next nests.
  ContainerId queries_{}, peaks_{}, totals_{}, sums_{};
};

// What follows an attention takes all heads of a query as one row.
void PutHeadsSideBySide(Container& result) {
  if (result.role != Role::kTemporary || result.rank() < 3) return;
  result.layout.order.resize(result.rank());
  std::iota(result.layout.order.begin(), result.layout.order.end(), 0);
  std::swap(result.layout.order.end()[-3], result.layout.order.end()[-2]);
}

absl::Status AddSquares(Builder& builder, LibraryNode& call) {
  for (const Operand operand : {kQuery, kKey, kValue}) {
    const Tensor x = builder.Read(*call.inputs[operand]);
    const Tensor squares = Reduce(Combiner::kAdd, x * x, TrailingAxes(2));
    RETURN_IF_ERROR(squares.status());
    call.inputs[kSquares + operand] = squares.AsView();
  }
  return absl::OkStatus();
}

// Tiles of few queries are slower than whole matrices of scores.
bool PaysToTile(const SymInt& queries, const SymInt& keys,
                const Target& target) {
  const int64_t enough = 2 * target.Lanes(DType::kFloat32);
  return (Typical(queries) >= enough && Typical(keys) > 1) ||
         (queries.Bounds().max >= enough && keys.Bounds().max > 1 &&
          (queries.Bounds() * keys.Bounds()).max > kMostStoredScores);
}

// Layers that read one mask share its blocked form.
class MaskCache {
 public:
  absl::StatusOr<BlockedMask> Get(Builder& builder, const View& mask,
                                  int64_t size, bool changes_later) {
    for (const Entry& entry : entries_) {
      if (entry.mask == mask && entry.size == size) return entry.blocked;
    }
    ASSIGN_OR_RETURN(BlockedMask blocked, BlockMask(builder, mask, size));
    if (!changes_later) entries_.push_back({mask, size, blocked});
    return blocked;
  }

 private:
  struct Entry {
    View mask;
    int64_t size;
    BlockedMask blocked;
  };
  std::vector<Entry> entries_;
};

}  // namespace

bool IsTileableAttention(const Sdfg& sdfg, const Node& node,
                         const Target& target) {
  const auto* call = node.As<LibraryNode>();
  if (call == nullptr || call->op != "attention" ||
      !ValidateLibraryNode(sdfg, *call).ok()) {
    return false;
  }
  const View& query = *call->inputs[kQuery];
  const View& y = call->outputs[0];
  const auto is_small = [](const SymInt& features) {
    return features.AsConstant() && Typical(features) > 1 &&
           Typical(features) <= kMaxFeatures;
  };
  const std::vector<ContainerId> read = ContainersOf(node, Access::kRead);
  return sdfg[y.memlet.container].dtype == DType::kFloat32 &&
         is_small(query.shape.back()) && is_small(y.shape.back()) &&
         BatchOf(query) == BatchOf(y) && LengthOf(query) == LengthOf(y) &&
         LengthOf(*call->inputs[kKey]) == LengthOf(*call->inputs[kValue]) &&
         PaysToTile(LengthOf(y), LengthOf(*call->inputs[kKey]), target) &&
         std::ranges::none_of(call->outputs, [&](const View& output) {
           return std::ranges::count(read, output.memlet.container) > 0;
         });
}

absl::Status TileAttention(Sdfg& sdfg, const ScheduleOptions& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  MaskCache masks;
  KernelMemo memo(options.remarks);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    if (!IsTileableAttention(sdfg, sdfg.body[position], options.target)) {
      continue;
    }
    Node node = sdfg.body[position];
    const int64_t size = BlockQueries(sdfg, node, options);
    LibraryNode& call = *node.As<LibraryNode>();
    const ContainerId log_sum = call.outputs[1].memlet.container;
    if (sdfg[log_sum].role == Role::kTemporary &&
        usage.Readers(log_sum).empty()) {
      call.outputs.pop_back();
    }
    PutHeadsSideBySide(sdfg[call.outputs[0].memlet.container]);
    Body body;
    call.inputs.resize(kSquares + kValue + 1);
    ASSIGN_OR_RETURN(const auto form,
                     ops::ReadAttentionOptions(call.attributes));
    Builder builder(sdfg, body);
    builder.set_location(node.location);
    for (const Operand operand : {kVisible, kMask}) {
      std::optional<View>& mask = call.inputs[operand];
      if (!mask) continue;
      const Usage::Positions& writers = usage.Writers(mask->memlet.container);
      ASSIGN_OR_RETURN(
          const BlockedMask blocked,
          masks.Get(builder, *mask, size,
                    writers.lower_bound(position) != writers.end()));
      mask = blocked.bias;
      if (blocked.key_ranges && (operand == kMask || form.fill == kHidden)) {
        call.inputs[kKeyRanges] = blocked.key_ranges;
      }
    }
    if (call.inputs[kKeyRanges] ||
        (form.is_causal && LengthOf(*call.inputs[kKey]).Bounds().max > size)) {
      RETURN_IF_ERROR(AddSquares(builder, call));
    }
    ASSIGN_OR_RETURN(Body kernel, memo.Schedule(sdfg, node, [&] {
      return AttentionTiler(sdfg, node, size, options).Run();
    }));
    body.push_back(std::move(kernel.front()));
    edits.Replace(position, std::move(body));
  }
  std::move(edits).Apply();
  return absl::OkStatus();
}

}  // namespace polyloom
