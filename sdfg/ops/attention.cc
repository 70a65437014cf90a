// Scaled dot-product attention, and its gradient.

#include "sdfg/ops/attention.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/attention_formulas.h"
#include "sdfg/ops/contraction.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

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

// What the softmax takes, for the inputs (query, key, value, mask, visible).
Tensor Scores(const Operands& inputs, const AttentionOptions& options) {
  const Tensor& query = *inputs[0];
  RETURN_IF_ERROR(RequireFloat(query));
  if (query.rank() < 2 || inputs[1]->rank() < 2 || inputs[2]->rank() < 2) {
    return Invalid("the query, the key and the value must have two axes");
  }

  return MaskScores(ProductByHead(query, Transpose(*inputs[1], -1, -2)) *
                        ScoreScale(query, options),
                    inputs[3], inputs.size() > 4 ? inputs[4] : std::nullopt,
                    options, IsKeyInPast);
}

}  // namespace

absl::StatusOr<AttentionOptions> ReadAttentionOptions(
    const Attributes& attributes) {
  AttentionOptions options;
  if (attributes.Has("scale")) {
    ASSIGN_OR_RETURN(options.scale, attributes.Get<double>("scale"));
  }
  ASSIGN_OR_RETURN(const auto causal, attributes.GetOr<int64_t>("causal", 0));
  options.is_causal = causal != 0;
  ASSIGN_OR_RETURN(const auto adds,
                   attributes.GetOr<int64_t>("causal_adds", 0));
  options.causal_adds = adds != 0;
  ASSIGN_OR_RETURN(options.fill, attributes.GetOr<double>("fill", kHidden));
  ASSIGN_OR_RETURN(const auto softmax,
                   attributes.GetOr<std::string>("softmax", "safe"));
  if (softmax == "plain") {
    options.softmax = AttentionOptions::Softmax::kPlain;
  } else if (softmax == "nan_to_zero") {
    options.softmax = AttentionOptions::Softmax::kNanToZero;
  } else if (softmax != "safe") {
    return Invalid("the softmax must be safe, plain or nan_to_zero");
  }
  return options;
}

Results Attention(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto options, ReadAttentionOptions(attributes));
  Tensor scores = Scores(inputs, options);
  RETURN_IF_ERROR(scores.status());
  Tensor value = *inputs[2];
  const SymInt keys = scores.shape().back();
  if (value.shape().end()[-2] != keys) {
    return Invalid("cannot multiply a ", Describe(scores), " by a ",
                   Describe(value));
  }
  // Heads that share a value become rows of one product.
  const std::optional<SymInt> groups = HeadGroups(scores, value);
  if (groups) {
    scores = SplitAxis(scores, kHeadAxis, *groups);
    value = Unsqueeze(value, kHeadAxis);
  }
  const SoftmaxAverage average(options.softmax, scores.dtype());
  auto [y, log_sum] = average.Finish(
      average.Reduce(SoftmaxAverage::Terms(scores, Unsqueeze(value, -3)), -1),
      -1, keys);
  if (groups) {
    y = MergeAxes(y, kHeadAxis - 1);
    log_sum = MergeAxes(log_sum, kHeadAxis);
  }
  return std::vector{y, log_sum};
}

Results AttentionGradient(const Operands& inputs,
                          const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto options, ReadAttentionOptions(attributes));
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
      Exp(Scores(forward, options) - Unsqueeze(log_sum, -1)));
  const Tensor mean = Sum(gradient * y, {-1});
  const Tensor of_products = builder.Materialize(
      (ProductByHead(gradient, Transpose(value, -1, -2)) - mean) * weights *
      ScoreScale(query, options));
  RETURN_IF_ERROR(of_products.status());
  return std::vector{ProductByHead(of_products, key),
                     GradientByHead(of_products, query, key),
                     GradientByHead(weights, gradient, value)};
}

}  // namespace polyloom::ops
