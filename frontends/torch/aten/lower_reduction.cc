// Reductions over the axes `dim`.

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"

namespace polyloom::torch {
namespace {

// Reduces `self`, taken as a `dtype`. No axes mean all of them.
Tensor Reduction(std::string_view op, const Arguments& a, DType dtype,
                 Attributes attributes = {}) {
  const Tensor x = Convert(a.self(), dtype);
  Axes axes = a.has("dim") ? a.integers("dim") : Axes();
  if (axes.empty() || x.rank() == 0) axes = TrailingAxes(x.rank());
  attributes.Set("axes", axes).Set("keep_axes", int64_t{a.flag("keepdim")});
  return CallOne(op, {x}, std::move(attributes));
}

DType AccumulatorType(const Arguments& a) {
  const DType dtype = a.self().dtype();
  return a.dtype_or(IsFloat(dtype) ? dtype : DType::kInt64);
}

Tensor Total(const Arguments& a) {
  return Reduction("sum", a, AccumulatorType(a));
}
Tensor Average(const Arguments& a) {
  return Reduction("mean", a, AccumulatorType(a));
}
Tensor Prod(const Arguments& a) {
  return Reduction("prod", a, AccumulatorType(a));
}
Tensor Largest(const Arguments& a) {
  return Reduction("max", a, a.self().dtype());
}
Tensor Smallest(const Arguments& a) {
  return Reduction("min", a, a.self().dtype());
}

// any and all, for which an empty list means no axes, and uint8 stays uint8.
Tensor Quantifier(std::string_view op, const Arguments& a) {
  const Tensor truth = a.has("dim") && a.integers("dim").empty()
                           ? Cast(a.self(), DType::kBool)
                           : Reduction(op, a, DType::kBool);
  return a.self().dtype() == DType::kUint8 ? Cast(truth, DType::kUint8) : truth;
}
Tensor Any(const Arguments& a) { return Quantifier("max", a); }
Tensor All(const Arguments& a) { return Quantifier("min", a); }

Tensor Variance(const Arguments& a) {
  double correction = a.flag("unbiased") ? 1 : 0;
  if (a.has("correction")) correction = a.real("correction");
  return Reduction("var", a, a.self().dtype(), {{"correction", correction}});
}
Tensor Deviation(const Arguments& a) { return Sqrt(Variance(a)); }

}  // namespace

std::vector<Lowering> ReductionLowerings() {
  constexpr std::string_view kPlain =
      "Tensor self, int[]? dim=None, bool keepdim=False";
  constexpr std::string_view kTyped =
      "Tensor self, int[]? dim=None, bool keepdim=False, "
      "ScalarType? dtype=None";
  constexpr std::string_view kExtreme =
      "Tensor self, int[] dim=[], bool keepdim=False";
  constexpr std::string_view kSpread =
      "Tensor self, int[]? dim=None, bool unbiased=True, "
      "float? correction=None, bool keepdim=False";
  return {
      {"sum sum.dim_IntList", kTyped, Total},
      {"mean mean.dim", kTyped, Average},
      {"prod prod.dim_int", kTyped, Prod},
      {"amax max max.dim", kExtreme, Largest},
      {"amin min min.dim", kExtreme, Smallest},
      {"any any.dim any.dims", kPlain, Any},
      {"all all.dim all.dims", kPlain, All},
      {"var var.dim var.correction", kSpread, Variance},
      {"std std.dim std.correction", kSpread, Deviation},
  };
}

}  // namespace polyloom::torch
