// Operators that create tensors.

#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// The shape and type are as given, or else those of `self`, or else none and
// `fallback`.
Tensor Filled(const Arguments& a, const Tensor& value,
              DType fallback = DType::kFloat32) {
  Shape shape;
  if (a.has("self")) {
    shape = a.self().shape();
    fallback = a.self().dtype();
  }
  return Expand(Convert(value, a.dtype_or(fallback)),
                a.has("size") ? a.sizes("size") : shape);
}

template <int kValue>
Tensor FilledWith(const Arguments& a) {
  return Filled(a, a.builder().Fill({}, Literal::Int(DType::kInt64, kValue)));
}

Tensor Full(const Arguments& a) {
  return Filled(a, a.tensor("fill_value"), ResultType(a, {"fill_value"}));
}

// Computes in int64 or float64, as PyTorch does.
Tensor Arange(const Arguments& a) {
  const DType natural = ResultType(a, {"start", "end", "step"});
  const DType dtype = a.dtype_or(natural);
  SymInt count;
  if (a["start"].As<SymInt>() != nullptr && a["end"].As<SymInt>() != nullptr &&
      a["step"].As<SymInt>() != nullptr) {
    count = Max(CeilDiv(a.size("end") - a.size("start"), a.size("step")), 0);
  } else {
    const double steps = (a.real("end") - a.real("start")) / a.real("step");
    if (!(steps >= 0 && steps < 0x1p62)) {
      return Unsupported("float bounds must be constant, and in order");
    }
    for (const char* name : {"start", "end", "step"}) {
      if (!IsFloat(dtype) && a.real(name) != std::trunc(a.real(name))) {
        return Unsupported("the bounds of integers must be whole");
      }
    }
    count = static_cast<int64_t>(std::ceil(steps));
  }
  const DType wide = IsFloat(natural) ? DType::kFloat64 : DType::kInt64;
  const Tensor position = a.builder().Compute({count}, [&](const Indices& i) {
    return Cast(Scalar::Index(i[0]), wide);
  });
  return Cast(Convert(a.tensor("start"), wide) +
                  position * Convert(a.tensor("step"), wide),
              dtype);
}

// In float64. Counts from the nearer end, so that both are met exactly.
Tensor EvenlySpaced(const Arguments& a, DType dtype) {
  const auto bound = [&](const Tensor& x) {
    return Convert(Convert(x, dtype), DType::kFloat64);
  };
  const Tensor start = bound(a.tensor("start"));
  const Tensor end = bound(a.tensor("end"));
  const int64_t steps = a.integer("steps");
  if (steps < 2) return Expand(start, {steps});
  const auto last = static_cast<double>(steps - 1);
  const Tensor step = (end - start) / last;
  const Tensor i = Cast(Iota(a.builder(), {steps}, 0), DType::kFloat64);
  return Where(i < last / 2, start + step * i, end + step * (i - last));
}

Tensor Linspace(const Arguments& a) {
  const DType dtype = a.dtype_or(DType::kFloat32);
  return Cast(EvenlySpaced(a, dtype), dtype);
}

Tensor Logspace(const Arguments& a) {
  const DType dtype = a.dtype_or(DType::kFloat32);
  const Tensor exponent = EvenlySpaced(a, dtype);
  const Tensor base = ScalarLike(exponent, a.real("base"));
  return Cast(Elementwise(ScalarOp::kPow, {base, exponent}), dtype);
}

Tensor Eye(const Arguments& a) {
  const Shape shape = {a.size("n"), a.size(a.has("m") ? "m" : "n")};
  return Cast(Equal(Iota(a.builder(), shape, 0), Iota(a.builder(), shape, 1)),
              a.dtype_or(DType::kFloat32));
}

}  // namespace

// What PyTorch leaves undefined is zero here. Strides change no value.
std::vector<Lowering> FactoryLowerings() {
  constexpr std::string_view kSized = "SymInt[] size, ScalarType? dtype=None";
  constexpr std::string_view kLike = "Tensor self, ScalarType? dtype=None";
  constexpr std::string_view kNew =
      "Tensor self, SymInt[] size, ScalarType? dtype=None";
  return KeepingHalves({
      {"zeros empty.memory_format", kSized, FilledWith<0>},
      {"zeros_like empty_like zero", kLike, FilledWith<0>},
      {"new_zeros new_empty", kNew, FilledWith<0>},
      {"empty_strided",
       "SymInt[] size, SymInt[] stride, ScalarType? dtype=None", FilledWith<0>},
      {"new_empty_strided",
       "Tensor self, SymInt[] size, SymInt[] stride, ScalarType? dtype=None",
       FilledWith<0>},
      {"empty_permuted",
       "SymInt[] size, int[] physical_layout, ScalarType? dtype=None",
       FilledWith<0>},
      {"ones", kSized, FilledWith<1>},
      {"ones_like", kLike, FilledWith<1>},
      {"new_ones", kNew, FilledWith<1>},
      {"full", "SymInt[] size, Scalar fill_value, ScalarType? dtype=None",
       Full},
      {"full_like", "Tensor self, Scalar fill_value, ScalarType? dtype=None",
       Full},
      {"new_full",
       "Tensor self, SymInt[] size, Scalar fill_value, ScalarType? dtype=None",
       Full},
      {"scalar_tensor", "Scalar s, ScalarType? dtype=None",
       +[](const Arguments& a) { return Filled(a, a.tensor("s")); }},
      {"fill.Scalar fill.Tensor", "Tensor self, Tensor value",
       +[](const Arguments& a) { return Filled(a, a.tensor("value")); }},
      {"copy", "Tensor self, Tensor src",
       +[](const Arguments& a) { return Filled(a, a.tensor("src")); }},

      {"arange arange.start arange.start_step",
       "Scalar start=0, Scalar end, Scalar step=1, ScalarType? dtype=None",
       Arange},
      {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar "
       "linspace.Scalar_Tensor",
       "Tensor start, Tensor end, int steps, ScalarType? dtype=None", Linspace},
      {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar "
       "logspace.Scalar_Tensor",
       "Tensor start, Tensor end, int steps, float base=10, "
       "ScalarType? dtype=None",
       Logspace},
      {"eye eye.m", "SymInt n, SymInt? m=None, ScalarType? dtype=None", Eye},
  });
}

}  // namespace polyloom::torch
