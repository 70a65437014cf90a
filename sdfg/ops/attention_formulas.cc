#include "sdfg/ops/attention_formulas.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

using Softmax = AttentionOptions::Softmax;

enum Slot : uint8_t { kPeak, kTotal, kSums };

Tensor Stored(const Tensor& x) {
  return !x.ok() || x.AsView() ? x : x.builder().Materialize(x);
}

// Where all keys are hidden, their weights must be 0 and not NaN.
Tensor Shift(const Tensor& peak) {
  return Where(Equal(peak, kHidden), 0, peak);
}

Tuple Merge(Softmax kind, std::vector<Tuple> runs, int64_t axis) {
  const Tensor peak = Stored(ReduceSlot(Combiner::kMax, runs, kPeak, axis));
  const Tensor shift = Stored(Shift(peak));
  for (Tuple& run : runs) {
    Tensor weights = Exp(run[kPeak] - shift);
    if (kind == Softmax::kNanToZero) {
      weights = Where(Equal(shift * 0.0, 0), weights, 0);
    }
    weights = Stored(weights);
    run[kTotal] = weights * run[kTotal];
    run[kSums] = Unsqueeze(weights, -1) * run[kSums];
  }
  return {peak, ReduceSlot(Combiner::kAdd, runs, kTotal, axis),
          ReduceSlot(Combiner::kAdd, runs, kSums, axis - 1)};
}

}  // namespace

Tensor ScoreScale(const Tensor& query, const AttentionOptions& options) {
  if (options.scale) return ScalarLike(query, *options.scale);
  // A product of no features is 0 at any finite scale.
  const SymInt features = Max(query.shape().back(), 1);
  if (const std::optional<int64_t> count = features.AsConstant()) {
    return ScalarLike(query, 1 / std::sqrt(static_cast<double>(*count)));
  }
  return Rsqrt(Tensor(query.builder(), {}, Count(features, query.dtype())));
}

Tensor MaskScores(Tensor products, const std::optional<Tensor>& mask,
                  const std::optional<Tensor>& visible,
                  const AttentionOptions& options,
                  absl::FunctionRef<Predicate(const Indices&)> is_in_past) {
  Tensor scores = std::move(products);
  const Tensor hidden = ScalarLike(scores, kHidden);
  if (visible) scores = Where(*visible, scores, options.fill);
  if (mask) {
    scores = scores +
             (mask->dtype() == DType::kBool ? Where(*mask, 0, hidden) : *mask);
  }
  if (!scores.ok() || !options.is_causal) return scores;
  const Tensor in_past = scores.builder().Compute(
      scores.shape(),
      [&](const Indices& i) { return Scalar::Holds(is_in_past(i)); });
  return Where(in_past, scores, options.causal_adds ? scores + hidden : hidden);
}

Predicate IsKeyInPast(const Indices& score) {
  return LessEqual(score.back(), score.end()[-2]);
}

SoftmaxAverage::SoftmaxAverage(Softmax kind, DType dtype)
    : TupleReduction{{Literal::Float(dtype, kHidden), Literal::Float(dtype, 0),
                      Literal::Float(dtype, 0)},
                     [kind](std::vector<Tuple> runs, int64_t axis) {
                       return Merge(kind, std::move(runs), axis);
                     }},
      kind_(kind) {}

Tuple SoftmaxAverage::Terms(const Tensor& scores, const Tensor& values) {
  return {Stored(scores), ScalarLike(scores, 1), values};
}

std::pair<Tensor, Tensor> SoftmaxAverage::Finish(const Tuple& state,
                                                 int64_t axis,
                                                 const SymInt& keys) const {
  Tensor total = state[kTotal];
  // A plain softmax divides 0 by 0 if all keys are hidden. With no keys at all,
  // any result is an empty sum.
  const Tensor is_empty =
      Equal(kind_ == Softmax::kPlain ? SizeLike(total, keys) : total, 0);
  total = Where(is_empty, 1, total);
  // There are usually fewer results to divide than weights.
  return {
      Squeeze(state[kSums] * Unsqueeze(Stored(1.0 / total), -1), {axis - 1}),
      Squeeze(Shift(state[kPeak]) + Log(total), {axis})};
}

}  // namespace polyloom::ops
