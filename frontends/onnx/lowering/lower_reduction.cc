// Reductions, scans, ordering and losses.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/fold.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using Reduction = Tensor (*)(const Tensor&, const Axes&);

Tensor Reduced(std::string_view op, const Tensor& x, const Axes& axes) {
  return CallOne(op, {x}, {{"axes", axes}, {"keep_axes", 1}});
}

Tensor Total(const Tensor& x, const Axes& axes) {
  return Reduced("sum", x, axes);
}

// A vector of sizes is merged in a formula, so that the result stays known.
template <Combiner kCombiner>
Tensor Merged(const Tensor& x, const Axes& axes) {
  const std::optional<Value::Symbolic> known =
      x.rank() == 1 && axes.size() == 1 && !IsFloat(x.dtype())
          ? FoldToFormulas(x)
          : std::nullopt;
  if (!known) {
    return Reduced(kCombiner == Combiner::kAdd   ? "sum"
                   : kCombiner == Combiner::kMul ? "prod"
                                                 : Name(kCombiner),
                   x, axes);
  }
  Scalar merged = known->elements.front();
  for (size_t i = 1; i < known->elements.size(); ++i) {
    merged =
        Scalar::Apply(OpOf(kCombiner, x.dtype()), {merged, known->elements[i]});
  }
  return {x.builder(), {1}, merged};
}

// Of integers, such reductions are truncated at the end.
template <Reduction kReduce>
Tensor InFloats(const Tensor& x, const Axes& axes) {
  if (IsFloat(x.dtype())) return kReduce(x, axes);
  return Cast(kReduce(Cast(x, DType::kFloat64), axes), x.dtype());
}

Tensor Average(const Tensor& x, const Axes& axes) {
  return Reduced("mean", x, axes);
}

Tensor SumOfMagnitudes(const Tensor& x, const Axes& axes) {
  return Total(Abs(x), axes);
}

Tensor SumOfSquares(const Tensor& x, const Axes& axes) {
  return Total(x * x, axes);
}

Tensor Length(const Tensor& x, const Axes& axes) {
  return Sqrt(SumOfSquares(x, axes));
}

Tensor LogSum(const Tensor& x, const Axes& axes) { return Log(Total(x, axes)); }

Tensor LogSumExp(const Tensor& x, const Axes& axes) {
  const Tensor most = Reduced("max", x, axes);
  const Tensor shift = Where(Abs(most) < kInfinity, most, 0);
  return LogSum(Exp(x - shift), axes) + shift;
}

template <Reduction kReduce>
Tensor OverAxes(Arguments& a) {
  const Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(Axes axes, a.AttributeOrInput("axes"));
  if (!a.Flag("noop_with_empty_axes") && axes.empty()) axes = AxesFrom(x, 0);
  RETURN_IF_ERROR(ResolveAxes(axes, x.rank()).status());
  const Tensor y = kReduce(x, axes);
  return a.Flag("keepdims", true) ? y : Squeeze(y, axes);
}

Tensor PositionOf(std::string_view op, Arguments& a) {
  const Tensor x = a.x();
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), x.rank()));
  const bool takes_last = a.Flag("select_last_index");
  Tensor y = CallOne(op, {takes_last ? Flip(x, axis) : x}, {{"axis", axis}});
  if (takes_last) y = SizeLike(x, x.shape()[axis] - 1) - y;
  return a.Flag("keepdims", true) ? y : Squeeze(y, {axis});
}

Results TopK(Arguments& a, const SymInt& count) {
  a.Ignore("sorted");
  const Tensor x = a.x();
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", -1), x.rank()));
  RETURN_IF_ERROR(a.Require(InRange(count, 0, x.shape()[axis] + 1),
                            "K is not from 0 to the size of the axis"));
  return Call(
      "top_k", {x},
      {{"axis", axis}, {"count", count}, {"descending", a.Int("largest", 1)}});
}

Results TopKOfInput(Arguments& a) {
  ASSIGN_OR_RETURN(const SymInt count, a.KnownSize("K"));
  return TopK(a, count);
}

template <Combiner kCombiner>
Tensor Cumulative(Arguments& a) {
  Tensor x = a.x();
  ASSIGN_OR_RETURN(const int64_t named, a.KnownInt("axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  const bool is_reversed = a.Flag("reverse");
  if (is_reversed) x = Flip(x, axis);
  if (a.Flag("exclusive")) {
    Shape before(x.rank(), 0);
    Shape after(x.rank(), 0);
    before[axis] = 1;
    after[axis] = -1;
    x = Pad(x, before, after, Identity(kCombiner, x.dtype()));
  }
  x = CallOne("scan", {x},
              {{"axis", axis}, {"combiner", std::string(Name(kCombiner))}});
  return is_reversed ? Flip(x, axis) : x;
}

Tensor RunningLogSumExp(Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), a.x().rank()));
  return CallOne("scan", {a.x()},
                 {{"axis", axis}, {"combiner", std::string("logaddexp")}});
}

// `scores` is [n, classes, ...], and `labels` lacks the classes.
Tensor LabelLoss(Arguments& a, const Tensor& scores, Tensor labels,
                 const std::optional<Tensor>& weights) {
  RETURN_IF_ERROR(scores.status());
  if (scores.rank() < 2 || labels.rank() != scores.rank() - 1) {
    return Invalid("a ", ops::Describe(labels), " has no labels for a ",
                   ops::Describe(scores));
  }
  const SymInt& classes = scores.shape()[1];
  labels = Unsqueeze(Cast(labels, DType::kInt64), 1);
  for (int axis = 0; axis < labels.rank(); ++axis) {
    if (axis == 1) continue;
    RETURN_IF_ERROR(a.RequireEqual(labels.shape()[axis], scores.shape()[axis]));
  }
  const Tensor counts =
      a.Has("ignore_index")
          ? ~Equal(labels, SizeLike(labels, a.Int("ignore_index")))
          : a.builder().Fill(labels.shape(), Literal::Int(DType::kBool, 1));
  const Tensor positions =
      CheckedIndex(Where(counts, labels, 0), classes, Negative::kRefused);
  Tensor weight = Cast(counts, scores.dtype());
  if (weights) {
    RETURN_IF_ERROR(
        ops::RequireType("weights", weights, scores.dtype(), {classes}));
    weight = Where(counts,
                   CallOne("gather", {weights, positions}, {{"axis", 0}}), 0);
  }
  const Tensor losses = Where(
      counts,
      -CallOne("gather_elements", {scores, positions}, {{"axis", 1}}) * weight,
      0);
  const std::string reduction = a.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return Squeeze(losses, {1});
  const Axes all = AxesFrom(scores, 0);
  const Tensor sum = Total(losses, all);
  return Squeeze(reduction == "sum" ? sum : sum / Total(weight, all), all);
}

Tensor LikelihoodLoss(Arguments& a) {
  return LabelLoss(a, a.x(), a["target"], a.Optional("weight"));
}

Results CrossEntropy(Arguments& a) {
  const Tensor logs =
      CallOne("log_softmax", {a.x()}, {{"axis", 1}, {"precise", 1}});
  return std::vector{LabelLoss(a, logs, a["labels"], a.Optional("weights")),
                     logs};
}

}  // namespace

std::vector<Lowering> ReductionLowerings() {
  constexpr std::string_view kReduced = "data axes!?";
  return {
      {"ReduceSum", 1, kReduced, OverAxes<Merged<Combiner::kAdd>>},
      {"ReduceProd", 1, kReduced, OverAxes<Merged<Combiner::kMul>>},
      {"ReduceMin", 1, kReduced, OverAxes<Merged<Combiner::kMin>>},
      {"ReduceMax", 1, kReduced, OverAxes<Merged<Combiner::kMax>>},
      {"ReduceMean", 1, kReduced, OverAxes<InFloats<Average>>},
      {"ReduceL1", 1, kReduced, OverAxes<SumOfMagnitudes>},
      {"ReduceL2", 1, kReduced, OverAxes<InFloats<Length>>},
      {"ReduceSumSquare", 1, kReduced, OverAxes<SumOfSquares>},
      {"ReduceLogSum", 1, kReduced, OverAxes<InFloats<LogSum>>},
      {"ReduceLogSumExp", 1, kReduced, OverAxes<InFloats<LogSumExp>>},

      {"ArgMax", 1, "data",
       +[](Arguments& a) { return PositionOf("arg_max", a); }},
      {"ArgMin", 1, "data",
       +[](Arguments& a) { return PositionOf("arg_min", a); }},
      {"TopK", 1, "X", +[](Arguments& a) { return TopK(a, a.Int("k")); }},
      {"TopK", 10, "X K!", TopKOfInput},
      {"CumSum", 11, "x axis!", Cumulative<Combiner::kAdd>},
      {"CumProd", 26, "x axis!", Cumulative<Combiner::kMul>},
      {"LogCumSumExp", 29, "X", RunningLogSumExp},

      {"NegativeLogLikelihoodLoss", 12, "input target weight?", LikelihoodLoss},
      {"SoftmaxCrossEntropyLoss", 12, "scores labels weights?", CrossEntropy},
  };
}

}  // namespace polyloom::onnx
