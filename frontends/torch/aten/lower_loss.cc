// Losses, and the gradients of the common ones.

#include <cstdint>
#include <numbers>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

enum Reduction : uint8_t { kNone, kMean, kSum };

Tensor Positive(const Tensor& x) { return Maximum(x, ScalarLike(x, 0)); }
Tensor Total(const Tensor& x) { return SumAway(x, TrailingAxes(x.rank())); }
// log(1 + exp(x)), without overflow.
Tensor Softplus(const Tensor& x) { return Positive(x) + Log1p(Exp(-Abs(x))); }

Tensor Prediction(const Arguments& a) {
  return Promoted(a, "self", {"self", "target"});
}
Tensor Target(const Arguments& a) {
  return Promoted(a, "target", {"self", "target"});
}
Tensor Error(const Arguments& a) { return Prediction(a) - Target(a); }

Tensor Weighted(const Arguments& a, const Tensor& loss) {
  return a.has("weight") ? loss * Convert(a.tensor("weight"), loss.dtype())
                         : loss;
}

Tensor SquaredError(const Arguments& a) { return Error(a) * Error(a); }
Tensor AbsoluteError(const Arguments& a) { return Abs(Error(a)); }

Tensor SmoothError(const Arguments& a) {
  const Tensor error = AbsoluteError(a);
  const double beta = a.real("beta");
  return Where(error < beta, error * 0.5 * error / beta, error - 0.5 * beta);
}

Tensor Huber(const Arguments& a) {
  const Tensor error = AbsoluteError(a);
  const double delta = a.real("delta");
  return Where(error < delta, error * 0.5 * error,
               (error - 0.5 * delta) * delta);
}

Tensor BinaryCrossEntropy(const Arguments& a) {
  const Tensor p = Prediction(a);
  for (const Tensor& x : {p, Target(a)}) {
    RETURN_IF_ERROR(a.builder().Require(
        (x >= 0) & (x <= 1), "a probability is not between 0 and 1"));
  }
  const Tensor least_log = ScalarLike(p, -100);
  return Weighted(a, (Target(a) - 1.0) * Maximum(Log1p(-p), least_log) -
                         Target(a) * Maximum(Log(p), least_log));
}

Tensor BinaryCrossEntropyOfLogits(const Arguments& a) {
  Tensor of_positives = Softplus(-Prediction(a));
  if (a.has("pos_weight")) {
    of_positives =
        of_positives * ((a.tensor("pos_weight") - 1.0) * Target(a) + 1.0);
  }
  return Weighted(a, (-Target(a) + 1.0) * Prediction(a) + of_positives);
}

Tensor Divergence(const Arguments& a) {
  const Tensor target = Target(a);
  if (a.flag("log_target")) return Exp(target) * (target - Prediction(a));
  return Where(~Equal(target, 0), target * Log(target), 0) -
         target * Prediction(a);
}

Tensor SoftMargin(const Arguments& a) {
  return Log1p(Exp(-Prediction(a) * Target(a)));
}

Tensor Hinge(const Arguments& a) {
  const Tensor x = a.self();
  const Tensor target = Cast(a.tensor("target"), DType::kFloat64);
  return Where(~Equal(target, 1), Positive(-x + a.real("margin")), 0) +
         Where(~Equal(target, -1), x, 0);
}

Tensor Ranking(const Arguments& a) {
  const std::vector<std::string> all = {"input1", "input2", "target"};
  return Positive(-Promoted(a, "target", all) * (Promoted(a, "input1", all) -
                                                 Promoted(a, "input2", all)) +
                  a.real("margin"));
}

Tensor Poisson(const Arguments& a) {
  const Tensor x = Promoted(a, "input", {"input", "target"});
  const Tensor count = Promoted(a, "target", {"input", "target"});
  const Tensor loss = a.flag("log_input") ? Exp(x) - count * x
                                          : x - count * Log(x + a.real("eps"));
  if (!a.flag("full")) return loss;
  const Tensor stirling =
      count * Log(count) - count + Log(count * (2 * std::numbers::pi)) * 0.5;
  return loss + Where(count <= 1, 0, stirling);
}

template <Lowering::OneResult kOfElement>
Tensor Reduced(const Arguments& a) {
  return ReduceLoss(a, kOfElement(a));
}

// What the argument `target` says about scores of [classes] or [n, classes,
// ...]. The tensors keep the axis of the classes.
struct Labels {
  int axis;
  SymInt classes;
  Tensor counts;  // False for `ignore_index`.
  Tensor index;
  Tensor weight;  // Of each sample.

  Tensor Pick(const Tensor& scores) const {
    return CallOne("gather_elements", {scores, index}, {{"axis", axis}});
  }
  // Whether each score is that of its sample's class.
  Tensor IsTarget(const Tensor& scores) const {
    return Equal(Iota(scores.builder(), scores.shape(), axis), index);
  }
};

absl::StatusOr<Labels> ReadLabels(const Arguments& a, const Tensor& scores) {
  RETURN_IF_ERROR(scores.status());
  if (scores.rank() == 0) return Invalid("the input has no classes");
  const int axis = scores.rank() > 1 ? 1 : 0;
  Shape shape = scores.shape();
  const SymInt classes = std::exchange(shape[axis], 1);
  const Tensor target = Reshape(Cast(a.tensor("target"), DType::kInt64), shape);
  RETURN_IF_ERROR(target.status());
  const Tensor counts =
      a.has("ignore_index")
          ? ~Equal(target, CountLike(target, a.size("ignore_index")))
          : a.builder().Fill(shape, Literal::Int(DType::kBool, 1));
  const Tensor index =
      CheckedIndex(Where(counts, target, 0), classes, Negative::kRefused);
  const Tensor weight =
      a.has("weight")
          ? CallOne("gather", {a.tensor("weight"), index}, {{"axis", 0}})
          : ScalarLike(scores, 1);
  return Labels{axis, classes, counts, index, Where(counts, weight, 0)};
}

// A mean is weighted, and leaves out the samples that are ignored.
Tensor ReduceSamples(const Arguments& a, const Labels& labels,
                     const Tensor& loss) {
  const Tensor counted = Where(labels.counts, loss, 0);
  if (a.integer("reduction") != kMean) {
    return ReduceLoss(a, Squeeze(counted, {labels.axis}));
  }
  const Tensor total = Total(counted);
  return total / Total(labels.weight);
}

Results NegativeLogLikelihood(const Arguments& a) {
  ASSIGN_OR_RETURN(const Labels labels, ReadLabels(a, a.self()));
  const Tensor loss =
      ReduceSamples(a, labels, -labels.Pick(a.self()) * labels.weight);
  const bool has_total = a.integer("reduction") != kNone || labels.axis == 0;
  return std::vector{loss,
                     has_total ? Total(labels.weight) : ScalarLike(loss, 0)};
}

Tensor NegativeLogLikelihoodBackward(const Arguments& a) {
  ASSIGN_OR_RETURN(const Labels labels, ReadLabels(a, a.self()));
  Tensor gradient = a.tensor("grad_output");
  if (a.integer("reduction") == kNone)
    gradient = Reshape(gradient, labels.index.shape());
  if (a.integer("reduction") == kMean)
    gradient = gradient / a.tensor("total_weight");
  return Where(labels.counts & labels.IsTarget(a.self()),
               -gradient * labels.weight, 0);
}

// The target holds classes, or else their probabilities.
Tensor CrossEntropy(const Arguments& a) {
  const int axis = a.self().rank() > 1 ? 1 : 0;
  const Tensor logs = CallOne("log_softmax", {a.self()}, {{"axis", axis}});
  RETURN_IF_ERROR(logs.status());
  Tensor surprise = -logs;
  if (a.has("weight")) {
    surprise = surprise * (axis == 0 ? a.tensor("weight")
                                     : PerChannel(a.tensor("weight"), logs));
  }
  const double smoothing = a.real("label_smoothing");
  const Tensor share = smoothing / CountLike(logs, logs.shape()[axis]);
  if (IsFloat(a.tensor("target").dtype())) {
    return ReduceLoss(
        a, SumAway(surprise * (a.tensor("target") * (1 - smoothing) + share),
                   {axis}));
  }
  ASSIGN_OR_RETURN(const Labels labels, ReadLabels(a, logs));
  Tensor loss = -labels.Pick(logs) * labels.weight;
  if (smoothing > 0)
    loss = loss * (1 - smoothing) + Sum(surprise, {axis}) * share;
  return ReduceSamples(a, labels, loss);
}

Tensor MultiMargin(const Arguments& a) {
  const Tensor x = AtLeast1d(a.self());
  ASSIGN_OR_RETURN(const Labels labels, ReadLabels(a, x));
  // As in PyTorch, NaN is no violation.
  const Tensor excess = -labels.Pick(x) + a.real("margin") + x;
  const Tensor violation = Where(excess > 0, excess, 0);
  const Tensor terms =
      Where(labels.IsTarget(x), 0,
            a.real("p") == 1 ? violation : violation * violation);
  const Tensor loss = Mean(terms, {labels.axis}) * labels.weight;
  return ReduceLoss(a, Reshape(loss, a.tensor("target").shape()));
}

Tensor SquaredErrorBackward(const Arguments& a) {
  const Tensor gradient = Error(a) * 2.0 * a.tensor("grad_output");
  if (a.integer("reduction") != kMean) return gradient;
  return gradient / CountLike(gradient, Product(a.self().shape()));
}

}  // namespace

Tensor ReduceLoss(const Arguments& a, const Tensor& loss) {
  switch (a.integer("reduction")) {
    case kNone:
      return loss;
    case kMean:
      return Total(loss) / CountLike(loss, Product(loss.shape()));
    case kSum:
      return Total(loss);
    default:
      return Invalid(a.integer("reduction"), " is no reduction");
  }
}

std::vector<Lowering> LossLowerings() {
  constexpr std::string_view kPlain =
      "Tensor self, Tensor target, int reduction=1";
  return {
      {"mse_loss", kPlain, Reduced<SquaredError>},
      {"l1_loss", kPlain, Reduced<AbsoluteError>},
      {"soft_margin_loss", kPlain, Reduced<SoftMargin>},
      {"smooth_l1_loss",
       "Tensor self, Tensor target, int reduction=1, float beta=1.0",
       Reduced<SmoothError>},
      {"huber_loss",
       "Tensor self, Tensor target, int reduction=1, float delta=1.0",
       Reduced<Huber>},
      {"binary_cross_entropy",
       "Tensor self, Tensor target, Tensor? weight=None, int reduction=1",
       Reduced<BinaryCrossEntropy>},
      {"binary_cross_entropy_with_logits",
       "Tensor self, Tensor target, Tensor? weight=None, "
       "Tensor? pos_weight=None, int reduction=1",
       Reduced<BinaryCrossEntropyOfLogits>},
      {"kl_div",
       "Tensor self, Tensor target, int reduction=1, bool log_target=False",
       Reduced<Divergence>},
      {"hinge_embedding_loss",
       "Tensor self, Tensor target, float margin=1.0, int reduction=1",
       Reduced<Hinge>},
      {"margin_ranking_loss",
       "Tensor input1, Tensor input2, Tensor target, float margin=0.0, "
       "int reduction=1",
       Reduced<Ranking>},
      {"poisson_nll_loss",
       "Tensor input, Tensor target, bool log_input, bool full, float eps, "
       "int reduction",
       Reduced<Poisson>},

      {"nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward",
       "Tensor self, Tensor target, Tensor? weight=None, int reduction=1, "
       "SymInt ignore_index=-100",
       NegativeLogLikelihood},
      {"cross_entropy_loss",
       "Tensor self, Tensor target, Tensor? weight=None, int reduction=1, "
       "SymInt ignore_index=-100, float label_smoothing=0.0",
       CrossEntropy},
      {"multi_margin_loss",
       "Tensor self, Tensor target, float p=1, float margin=1, "
       "Tensor? weight=None, int reduction=1",
       MultiMargin},

      {"nll_loss_backward nll_loss2d_backward",
       "Tensor grad_output, Tensor self, Tensor target, Tensor? weight, "
       "int reduction, SymInt ignore_index, Tensor total_weight",
       NegativeLogLikelihoodBackward},
      {"mse_loss_backward",
       "Tensor grad_output, Tensor self, Tensor target, int reduction",
       SquaredErrorBackward},
  };
}

}  // namespace polyloom::torch
