// Reductions over the axes `dim`.

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// No axes mean all of them.
Axes ReducedAxes(const Arguments& a, const Tensor& x) {
  const Axes axes = a.has("dim") ? a.integers("dim") : Axes();
  return axes.empty() || x.rank() == 0 ? TrailingAxes(x.rank()) : axes;
}

Tensor Reduction(std::string_view op, const Arguments& a, const Tensor& x,
                 Attributes attributes = {}) {
  attributes.Set("axes", ReducedAxes(a, x))
      .Set("keep_axes", int64_t{a.has("keepdim") && a.flag("keepdim")});
  return CallOne(op, {x}, std::move(attributes));
}

// `self` in the type in which it is added up.
Tensor Terms(const Arguments& a) {
  const DType dtype = a.self().dtype();
  return ComputeAs(a.self(),
                   a.dtype_or(IsFloat(dtype) ? dtype : DType::kInt64));
}

Tensor Total(const Arguments& a) { return Reduction("sum", a, Terms(a)); }
Tensor Average(const Arguments& a) { return Reduction("mean", a, Terms(a)); }
Tensor Prod(const Arguments& a) { return Reduction("prod", a, Terms(a)); }

Tensor Extreme(std::string_view op, const Arguments& a, const Tensor& x) {
  ASSIGN_OR_RETURN(const std::vector<int> axes,
                   ResolveAxes(ReducedAxes(a, x), x.rank()));
  Predicate some;
  for (const int axis : axes) some = some && LessEqual(1, x.shape()[axis]);
  RETURN_IF_ERROR(Require(a.builder(), some, "the axis is empty"));
  return Reduction(op, a, x);
}
Tensor Largest(const Arguments& a) { return Extreme("max", a, a.self()); }
Tensor Smallest(const Arguments& a) { return Extreme("min", a, a.self()); }
Results Range(const Arguments& a) {
  return std::vector{Smallest(a), Largest(a)};
}

Tensor Count(const Arguments& a, const Tensor& condition) {
  return Reduction("sum", a, Cast(condition, DType::kInt64));
}

Tensor TotalWithoutNan(const Arguments& a) {
  return Reduction("sum", a, Where(IsNan(a.self()), 0, Terms(a)));
}

Tensor AverageWithoutNan(const Arguments& a) {
  const Tensor total = TotalWithoutNan(a);
  return total / Cast(Count(a, ~IsNan(a.self())), total.dtype());
}

// any and all, for which an empty list means no axes, and uint8 stays uint8.
Tensor Quantifier(std::string_view op, const Arguments& a) {
  Tensor truth = Cast(a.self(), DType::kBool);
  if (!a.has("dim") || !a.integers("dim").empty()) {
    truth = Reduction(op, a, truth);
  }
  return a.self().dtype() == DType::kUint8 ? Cast(truth, DType::kUint8) : truth;
}
Tensor Any(const Arguments& a) { return Quantifier("max", a); }
Tensor All(const Arguments& a) { return Quantifier("min", a); }

Tensor Variance(const Arguments& a) {
  double correction = a.flag("unbiased") ? 1 : 0;
  if (a.has("correction")) correction = a.real("correction");
  return Reduction("var", a, a.self(), {{"correction", correction}});
}
Tensor Deviation(const Arguments& a) { return Sqrt(Variance(a)); }

template <Lowering::OneResult kSpread>
Results AndAverage(const Arguments& a) {
  return std::vector{kSpread(a), Average(a)};
}

// An infinite maximum is not subtracted, since that would give NaN.
Tensor LogSumExp(const Arguments& a) {
  const Tensor x = AsFloat(a.self());
  const Tensor largest = CallOne(
      "max", {x}, {{"axes", ReducedAxes(a, x)}, {"keep_axes", int64_t{1}}});
  const Tensor shift = Where(IsInfinite(largest), 0, largest);
  const Tensor total = Reduction("sum", a, Exp(x - shift));
  return Log(total) + Reshape(shift, total.shape());
}

Tensor Norm(const Arguments& a, const Tensor& x, double order) {
  if (order == 0) {
    return Cast(Count(a, ~Equal(x, 0)), x.dtype());
  }
  if (order == 1) return Reduction("sum", a, Abs(x));
  if (order == 2) return Sqrt(Reduction("sum", a, x * x));
  if (std::isinf(order)) return Extreme(order > 0 ? "max" : "min", a, Abs(x));
  const auto power = [](const Tensor& base, double exponent) {
    return Elementwise(ScalarOp::kPow, {base, ScalarLike(base, exponent)});
  };
  return power(Reduction("sum", a, power(Abs(x), order)), 1 / order);
}

Tensor VectorNorm(const Arguments& a) {
  const std::string order = a.has("ord") ? "ord" : "p";
  return Norm(a, Terms(a), a.has(order) ? a.real(order) : 2);
}

// A vector norm over one axis, or without an order. Else a matrix norm.
Tensor GeneralNorm(const Arguments& a) {
  if (a.has("ord") && ReducedAxes(a, a.self()).size() != 1) {
    return Unsupported("a norm of matrices is not supported");
  }
  return VectorNorm(a);
}

Tensor Distance(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return Norm(a, x - y, a.real("p"));
}

// Each bin counts its own, which suits the few that choosing experts needs.
Tensor Histogram(const Arguments& a) {
  constexpr int64_t kMostBins = 1024;
  const double least = a.real("min");
  const double most = a.real("max");
  const int64_t bins = a.integer("bins");
  if (!(least < most) || bins < 1 || bins > kMostBins) {
    return Unsupported("it needs a fixed range, and up to ", kMostBins,
                       " bins");
  }
  const DType dtype = a.self().dtype();
  const Tensor x = Cast(Reshape(a.self(), {1, Product(a.self().shape())}),
                        IsFloat(dtype) ? dtype : DType::kFloat64);
  const Tensor place = (x - least) * static_cast<double>(bins) / (most - least);
  const Tensor bin = Minimum(Elementwise(ScalarOp::kFloor, {place}),
                             ScalarLike(x, static_cast<double>(bins - 1)));
  const Tensor counts =
      Equal(bin, Cast(Iota(a.builder(), {bins, 1}, 0), x.dtype())) &
      Elementwise(ScalarOp::kLe, {x, ScalarLike(x, most)});
  return Cast(Reshape(Sum(Cast(counts, DType::kInt64), {1}), {bins}), dtype);
}

}  // namespace

std::vector<Lowering> ReductionLowerings() {
  constexpr std::string_view kPlain =
      "Tensor self, int[]? dim=None, bool keepdim=False";
  constexpr std::string_view kTyped =
      "Tensor self, int[]? dim=None, bool keepdim=False, "
      "ScalarType? dtype=None";
  constexpr std::string_view kListed =
      "Tensor self, int[] dim=[], bool keepdim=False";
  constexpr std::string_view kSpread =
      "Tensor self, int[]? dim=None, bool unbiased=True, "
      "float? correction=None, bool keepdim=False";
  return {
      {"sum sum.dim_IntList", kTyped, Total},
      {"histc", "Tensor self, int bins=100, Scalar min=0, Scalar max=0",
       Histogram},
      {"mean mean.dim", kTyped, Average},
      {"prod prod.dim_int", kTyped, Prod},
      {"nansum", kTyped, TotalWithoutNan},
      {"nanmean", kTyped, AverageWithoutNan},
      {"count_nonzero count_nonzero.dim_IntList", kPlain,
       +[](const Arguments& a) { return Count(a, ~Equal(a.self(), 0)); }},
      {"amax max", kListed, Largest},
      {"amin min", kListed, Smallest},
      {"aminmax", kPlain, Range},
      {"any any.dim any.dims _is_any_true", kPlain, Any},
      {"all all.dim all.dims _is_all_true", kPlain, All},
      {"var var.dim var.correction", kSpread, Variance},
      {"std std.dim std.correction", kSpread, Deviation},
      {"var_mean var_mean.dim var_mean.correction", kSpread,
       AndAverage<Variance>},
      {"std_mean std_mean.dim std_mean.correction", kSpread,
       AndAverage<Deviation>},
      {"logsumexp special_logsumexp", kListed, LogSumExp},

      {"linalg_vector_norm",
       "Tensor self, float ord=2, int[]? dim=None, bool keepdim=False, "
       "ScalarType? dtype=None",
       VectorNorm},
      {"linalg_norm",
       "Tensor self, float? ord=None, int[]? dim=None, bool keepdim=False, "
       "ScalarType? dtype=None",
       GeneralNorm},
      {"norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dtype "
       "norm.ScalarOpt_dim_dtype frobenius_norm.dim",
       "Tensor self, float? p=2, int[] dim=[], bool keepdim=False, "
       "ScalarType? dtype=None",
       VectorNorm},
      {"dist", "Tensor self, Tensor other, float p=2", Distance},
  };
}

}  // namespace polyloom::torch
