// Distances between vectors, and the losses that are made of them.

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// The p-norm along `axis`, which it keeps.
Tensor VectorNorm(const Tensor& x, double p, int64_t axis) {
  RETURN_IF_ERROR(x.status());
  if (!IsFloat(x.dtype())) return Invalid("a norm takes floats");
  const Tensor size = Abs(x);
  if (p == 0) return Sum(Cast(Cast(x, DType::kBool), x.dtype()), {axis});
  if (p == 1) return Sum(size, {axis});
  if (p == 2) return Sqrt(Sum(x * x, {axis}));
  if (std::isinf(p)) {
    return Maximum(
        Reduce(p > 0 ? Combiner::kMax : Combiner::kMin, size, {axis}),
        ScalarLike(x, 0));
  }
  const auto power = [](const Tensor& base, double exponent) {
    return Elementwise(ScalarOp::kPow, {base, ScalarLike(base, exponent)});
  };
  return power(Sum(power(size, p), {axis}), 1 / p);
}

Tensor Distance(const Tensor& x, const Tensor& y, double p, double epsilon) {
  return VectorNorm(AtLeast1d(x - y + epsilon), p, -1);
}

Tensor PairwiseDistance(const Arguments& a) {
  const Tensor x = Promoted(a, "x1", {"x1", "x2"});
  const Tensor y = Promoted(a, "x2", {"x1", "x2"});
  const Tensor norm = Distance(x, y, a.real("p"), a.real("eps"));
  const bool keeps = a.flag("keepdim") && x.rank() + y.rank() > 0;
  return keeps ? norm : Squeeze(norm, {-1});
}

// From each row of `x` to each row of `y`.
Tensor AllDistances(const Tensor& x, const Tensor& y, double p) {
  return Squeeze(VectorNorm(Unsqueeze(x, -2) - Unsqueeze(y, -3), p, -1), {-1});
}

// Those of the pairs of rows i < j, in row-major order.
Tensor DistancesWithin(const Arguments& a) {
  const Tensor x = a.self();
  if (x.rank() != 2) return Invalid("it takes a matrix");
  const SymInt& rows = x.shape()[0];
  const Tensor place =
      a.builder().Compute({rows, rows}, [&](const Indices& at) {
        const SymInt &i = at[0], &j = at[1];
        return Select(
            Scalar::Holds(Less(i, j)),
            Scalar::Index(i * rows - FloorDiv(i * (i + 3), 2) + j - 1),
            Scalar::Index(-1));
      });
  return CallOne("scatter",
                 {Expand(ScalarLike(x, 0), {FloorDiv(rows * (rows - 1), 2)}),
                  AllDistances(x, x, a.real("p")), place},
                 {{"axis", 0}});
}

Tensor CosineSimilarity(const Arguments& a) {
  ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(a.tensor("x1").shape(),
                                                a.tensor("x2").shape()));
  if (shape.empty()) shape = {1};
  const int64_t axis = a.integer("dim");
  const auto unit = [&](const std::string& name) {
    const Tensor x = Expand(Promoted(a, name, {"x1", "x2", name}), shape);
    return x / Maximum(VectorNorm(x, 2, axis), ScalarLike(x, a.real("eps")));
  };
  const Tensor first = unit("x1");
  return SumAway(first * unit("x2"), {axis});
}

Tensor CosineEmbeddingLoss(const Arguments& a) {
  constexpr double kEpsilon = 1e-12;
  const Tensor x = Promoted(a, "input1", {"input1", "input2"});
  const Tensor y = Promoted(a, "input2", {"input1", "input2"});
  const Tensor x_squared = SumAway(x * x, {-1}) + kEpsilon;
  const Tensor y_squared = SumAway(y * y, {-1}) + kEpsilon;
  const Tensor cosine = SumAway(x * y, {-1}) / Sqrt(x_squared * y_squared);
  const auto is = [&](double label) {
    const Tensor target = Cast(a.tensor("target"), DType::kFloat64);
    return Equal(target, label);
  };
  return ReduceLoss(
      a, Where(is(1), -cosine + 1.0, 0) +
             Where(is(-1), Maximum(cosine - a.real("margin"), ScalarLike(x, 0)),
                   0));
}

Tensor TripletMarginLoss(const Arguments& a) {
  const auto distance = [&](const std::string& from, const std::string& to) {
    const std::vector<std::string> all = {"anchor", "positive", "negative"};
    return Squeeze(Distance(Promoted(a, from, all), Promoted(a, to, all),
                            a.real("p"), a.real("eps")),
                   {-1});
  };
  Tensor far = distance("anchor", "negative");
  if (a.flag("swap")) far = Minimum(far, distance("positive", "negative"));
  return ReduceLoss(
      a, Maximum(distance("anchor", "positive") + a.real("margin") - far,
                 ScalarLike(far, 0)));
}

}  // namespace

std::vector<Lowering> DistanceLowerings() {
  return {
      // The mode only allows a formula that is less accurate.
      {"cdist _cdist_forward _euclidean_dist",
       "Tensor x1, Tensor x2, float p=2.0, int? compute_mode=None",
       +[](const Arguments& a) {
         return AllDistances(a.tensor("x1"), a.tensor("x2"), a.real("p"));
       }},
      {"pdist _pdist_forward", "Tensor self, float p=2.0", DistancesWithin},
      {"pairwise_distance",
       "Tensor x1, Tensor x2, float p=2.0, float eps=1e-06, bool keepdim=False",
       PairwiseDistance},
      {"cosine_similarity", "Tensor x1, Tensor x2, int dim=1, float eps=1e-08",
       CosineSimilarity},
      {"cosine_embedding_loss",
       "Tensor input1, Tensor input2, Tensor target, float margin=0.0, "
       "int reduction=1",
       CosineEmbeddingLoss},
      {"triplet_margin_loss",
       "Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, "
       "float p=2.0, float eps=1e-06, bool swap=False, int reduction=1",
       TripletMarginLoss},
  };
}

}  // namespace polyloom::torch
