// Scaled dot-product attention, and its gradient.

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/contraction.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/softmax.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();
constexpr int kHeadAxis = -3;

// The number of heads of `shared`, if each serves several heads of `x`.
std::optional<SymInt> HeadGroups(const Tensor& x, const Tensor& shared) {
  if (x.rank() < 3 || shared.rank() < 3) return std::nullopt;
  const SymInt& heads = x.shape().end()[kHeadAxis];
  const SymInt& groups = shared.shape().end()[kHeadAxis];
  if (groups == heads || Mod(heads, groups) != 0) return std::nullopt;
  return groups;
}

// x @ shared. Heads that share an operand become rows of one product.
Tensor ProductByHead(const Tensor& x, const Tensor& shared) {
  const std::optional<SymInt> groups = HeadGroups(x, shared);
  if (!groups) return MatrixProduct(x, shared);
  return MergeAxes(MatrixProduct(SplitAxis(x, kHeadAxis, *groups),
                                 Unsqueeze(shared, kHeadAxis)),
                   kHeadAxis - 1);
}

// x.T @ y, summed over the heads that share one of `shared`.
Tensor GradientByHead(const Tensor& x, const Tensor& y, const Tensor& shared) {
  const SymInt& groups = shared.shape()[1];
  return Contract(
      {{SplitAxis(x, 1, groups), "bghmn"}, {SplitAxis(y, 1, groups), "bghmd"}},
      "bgnd");
}

Tensor Scale(const Tensor& query, const Attributes& attributes) {
  if (attributes.Has("scale")) {
    ASSIGN_OR_RETURN(const auto scale, attributes.Get<double>("scale"));
    return ScalarLike(query, scale);
  }
  // A product of no features is 0 at any finite scale.
  const SymInt features = Max(query.shape().back(), 1);
  if (const std::optional<int64_t> count = features.AsConstant()) {
    return ScalarLike(query, 1 / std::sqrt(static_cast<double>(*count)));
  }
  return Rsqrt(Tensor(query.builder(), {}, Count(features, query.dtype())));
}

// What the softmax takes, for the inputs (query, key, value, mask).
Tensor Scores(const Operands& inputs, const Attributes& attributes) {
  const Tensor& query = *inputs[0];
  const std::optional<Tensor>& mask = inputs[3];
  RETURN_IF_ERROR(RequireFloat(query));
  if (query.rank() < 2 || inputs[1]->rank() < 2 || inputs[2]->rank() < 2) {
    return Invalid("the query, the key and the value must have two axes");
  }
  ASSIGN_OR_RETURN(const auto causal, attributes.GetOr<int64_t>("causal", 0));
  Tensor scores = ProductByHead(query, Transpose(*inputs[1], -1, -2)) *
                  Scale(query, attributes);
  if (mask && mask->dtype() == DType::kBool) {
    scores =
        scores + Where(*mask, ScalarLike(query, 0), ScalarLike(query, kHidden));
  } else if (mask) {
    scores = scores + *mask;
  }
  RETURN_IF_ERROR(scores.status());
  if (causal == 0) return scores;
  return query.builder().Compute(scores.shape(), [&](const Indices& i) {
    return Select(Scalar::Holds(LessEqual(i.end()[-1], i.end()[-2])), scores(i),
                  LiteralLike(scores.element(), kHidden));
  });
}

}  // namespace

Results Attention(const Operands& inputs, const Attributes& attributes) {
  Builder& builder = inputs[0]->builder();
  const Tensor scores = builder.Materialize(Scores(inputs, attributes));
  RETURN_IF_ERROR(scores.status());
  const auto [shift, terms, sum] = SafeSoftmaxParts(scores, -1);
  // There are usually fewer results to divide than weights.
  const Tensor y =
      ProductByHead(terms, *inputs[2]) * builder.Materialize(1.0 / sum);
  return std::vector{y, Squeeze(shift + Log(sum), {-1})};
}

Results AttentionGradient(const Operands& inputs,
                          const Attributes& attributes) {
  const Tensor& gradient = *inputs[0];
  const Tensor& y = *inputs[1];
  const Tensor& log_sum = *inputs[2];
  const Operands forward(inputs.begin() + 3, inputs.end());
  const Tensor& query = *forward[0];
  const Tensor& key = *forward[1];
  const Tensor& value = *forward[2];
  for (const Tensor* x : {&gradient, &query, &key, &value}) {
    if (x->rank() != 4 || x->shape()[0] != gradient.shape()[0]) {
      return Invalid("a ", Describe(*x), " is no [batch, heads, length, size]");
    }
  }
  Builder& builder = query.builder();
  const Tensor weights = builder.Materialize(
      Exp(Scores(forward, attributes) - Unsqueeze(log_sum, -1)));
  const Tensor mean = Sum(gradient * y, {-1});
  const Tensor of_products = builder.Materialize(
      (ProductByHead(gradient, Transpose(value, -1, -2)) - mean) * weights *
      Scale(query, attributes));
  RETURN_IF_ERROR(of_products.status());
  return std::vector{ProductByHead(of_products, key),
                     GradientByHead(of_products, query, key),
                     GradientByHead(weights, gradient, value)};
}

}  // namespace polyloom::ops
