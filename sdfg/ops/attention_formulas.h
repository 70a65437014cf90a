#ifndef POLYLOOM_SDFG_OPS_ATTENTION_FORMULAS_H_
#define POLYLOOM_SDFG_OPS_ATTENTION_FORMULAS_H_

// What attention on whole matrices and attention in blocks share.

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/attention.h"
#include "sdfg/ops/tuple_reduction.h"

namespace polyloom::ops {

// The factor of the products of `query` and the keys.
Tensor ScoreScale(const Tensor& query, const AttentionOptions& options);

// What the softmax takes in place of the scaled `products`. `is_in_past` tells
// which of them a causal query sees.
Tensor MaskScores(Tensor products, const std::optional<Tensor>& mask,
                  const std::optional<Tensor>& visible,
                  const AttentionOptions& options,
                  absl::FunctionRef<Predicate(const Indices&)> is_in_past);
// That test, for scores of [..., queries, keys].
Predicate IsKeyInPast(const Indices& score);

// The average of values, weighted by the softmax of their scores. A state is
// the greatest score, and the sums of the weights and of the weighted values,
// both relative to that score's exponential. The last has an axis of features
// behind those of the others.
class SoftmaxAverage : public TupleReduction {
 public:
  SoftmaxAverage(AttentionOptions::Softmax kind, DType dtype);

  static Tuple Terms(const Tensor& scores, const Tensor& values);

  // The average over all `keys`, and the logarithm of the softmax's
  // denominator. Both are without the `axis` that was reduced.
  std::pair<Tensor, Tensor> Finish(const Tuple& state, int64_t axis,
                                   const SymInt& keys) const;

 private:
  AttentionOptions::Softmax kind_;
};

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_ATTENTION_FORMULAS_H_
