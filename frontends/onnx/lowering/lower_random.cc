// Random numbers. Each is a hash of a seed, of the number of draws so far, and
// of its own position, so threads and targets agree on it in any order.

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

Tensor Word(Builder& builder, uint64_t bits) {
  return builder.Fill(
      {}, Literal::Int(DType::kUint64, std::bit_cast<int64_t>(bits)));
}

Tensor ShiftedRight(const Tensor& x, int count) {
  return Elementwise(ScalarOp::kShr, {x, ScalarLike(x, count)});
}

// The word at `position` in the sequence of SplitMix64 that starts at `key`.
Tensor SplitMix(Builder& builder, const Tensor& key, const Tensor& position) {
  Tensor x = key + (Cast(position, DType::kUint64) + 1.0) *
                       Word(builder, 0x9e3779b97f4a7c15);
  x = (x ^ ShiftedRight(x, 30)) * Word(builder, 0xbf58476d1ce4e5b9);
  x = (x ^ ShiftedRight(x, 27)) * Word(builder, 0x94d049bb133111eb);
  return x ^ ShiftedRight(x, 31);
}

// The key of the next draw. The state holds the seed, and counts the draws.
Tensor NextKey(Arguments& a) {
  Builder& builder = a.builder();
  const Tensor state = builder.Read(
      a.evaluator().State("random_state", Array(DType::kInt64, {2})));
  const Tensor own_seed =
      Word(builder, std::bit_cast<uint64_t>(a.Real("seed", 0)));
  const Tensor draws = Row(state, 0, 1);
  Tensor key = builder.Materialize(
      SplitMix(builder, SplitMix(builder, own_seed, Row(state, 0, 0)), draws));
  RETURN_IF_ERROR(builder.Assign(draws, draws + 1.0));
  return key;
}

// From 0 up to, but without, 1. It is float64 if `dtype` is, and else float32.
Tensor Draw(Arguments& a, const Shape& shape, DType dtype) {
  Builder& builder = a.builder();
  const bool is_double = dtype == DType::kFloat64;
  const int digits = is_double ? 53 : 24;
  const Tensor position = Reshape(Iota(builder, {Product(shape)}, 0), shape);
  const Tensor bits =
      ShiftedRight(SplitMix(builder, NextKey(a), position), 64 - digits);
  const Tensor whole = Cast(bits, is_double ? DType::kInt64 : DType::kInt32);
  return Cast(whole, is_double ? dtype : DType::kFloat32) *
         std::ldexp(1, -digits);
}

Tensor Uniform(Arguments& a, const Shape& shape, DType dtype) {
  const double low = a.Real("low", 0);
  return Draw(a, shape, dtype) * (a.Real("high", 1) - low) + low;
}

// By Box and Muller's transform.
Tensor Normal(Arguments& a, const Shape& shape, DType dtype) {
  const Tensor radius = Sqrt(Log(-Draw(a, shape, dtype) + 1.0) * -2.0);
  const Tensor angle = Draw(a, shape, dtype) * (2 * std::numbers::pi);
  return radius * Elementwise(ScalarOp::kCos, {angle}) * a.Real("scale", 1) +
         a.Real("mean", 0);
}

absl::StatusOr<DType> ResultType(Arguments& a, DType absent) {
  return a.Has("dtype") ? ElementType(a.Int("dtype")) : absent;
}

using Distribution = Tensor (*)(Arguments&, const Shape&, DType);

Tensor Sample(Arguments& a, Distribution distribution, const Shape& shape,
              DType default_type) {
  RETURN_IF_ERROR(CheckModelRank(shape.size()));
  ASSIGN_OR_RETURN(const DType dtype, ResultType(a, default_type));
  if (!IsFloat(dtype)) return Invalid("it cannot draw ", Name(dtype));
  return Cast(distribution(a, shape, dtype), dtype);
}

template <Distribution kDistribution>
Tensor OfShape(Arguments& a) {
  const Ints shape = a.List("shape");
  return Sample(a, kDistribution, {shape.begin(), shape.end()},
                DType::kFloat32);
}

template <Distribution kDistribution>
Tensor LikeInput(Arguments& a) {
  const Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  return Sample(a, kDistribution, x.shape(), x.dtype());
}

Tensor Bernoulli(Arguments& a) {
  const Tensor chance = a.x();
  ASSIGN_OR_RETURN(const DType dtype, ResultType(a, chance.dtype()));
  return Cast(Draw(a, chance.shape(), chance.dtype()) < Wide(chance), dtype);
}

}  // namespace

std::vector<Lowering> RandomLowerings() {
  return {
      {"RandomUniform", 1, "", OfShape<Uniform>},
      {"RandomUniformLike", 1, "input", LikeInput<Uniform>},
      {"RandomNormal", 1, "", OfShape<Normal>},
      {"RandomNormalLike", 1, "input", LikeInput<Normal>},
      {"Bernoulli", 15, "input", Bernoulli},
  };
}

}  // namespace polyloom::onnx
