#include "sdfg/ops/quantization.h"

#include <cstdint>
#include <limits>
#include <optional>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

constexpr DType kReal = DType::kFloat32;
// A sum with it is rounded to an integer, which its lowest bits then hold.
constexpr double kRounder = 0x1.8p23;

// Never zero, so that values can be divided by it.
Tensor ScaleFor(const Tensor& size, int64_t steps) {
  return Maximum(size / static_cast<double>(steps),
                 ScalarLike(size, std::numeric_limits<float>::min()));
}

}  // namespace

Tensor Quantized(const Tensor& steps, const Tensor& zero,
                 std::optional<Interval> codes) {
  RETURN_IF_ERROR(zero.status());
  const DType dtype = zero.dtype();
  if (!IsInteger(dtype) || ByteSize(dtype) > 2) {
    return Unsupported("it cannot quantize to ", Name(dtype));
  }
  const auto [least, most] =
      codes.value_or(Interval{Identity(Combiner::kMax, dtype).AsInt(),
                              Identity(Combiner::kMin, dtype).AsInt()});
  const Tensor x = Cast(steps, kReal);
  const Tensor below = -Cast(zero, kReal) + static_cast<double>(least);
  const Tensor above = -Cast(zero, kReal) + static_cast<double>(most);
  const Tensor raised = Where(Elementwise(ScalarOp::kLt, {below, x}), x, below);
  const Tensor rounded =
      Where(Elementwise(ScalarOp::kLt, {raised, above}), raised, above) +
      kRounder;
  RETURN_IF_ERROR(rounded.status());
  const Tensor bits(
      rounded.builder(), rounded.shape(),
      Scalar::Apply(ScalarOp::kBitcast, {rounded.element()}, DType::kInt32));
  return Cast(bits + Cast(zero, DType::kInt32), dtype);
}

Tensor Dequantized(const Tensor& code, const Tensor& scale,
                   const std::optional<Tensor>& zero) {
  const Tensor steps = Cast(code, kReal);
  return (zero ? steps - Cast(*zero, kReal) : steps) * Cast(scale, kReal);
}

Codes SymmetricCodes(const Tensor& x, const Axes& axes) {
  constexpr int64_t kMost = 127;
  if (!x.ok()) return {x, x};
  Builder& builder = x.builder();
  const Tensor size =
      Reduce(Combiner::kMax, Elementwise(ScalarOp::kAbs, {x}), axes);
  const Tensor scale = builder.Materialize(ScaleFor(size, kMost));
  const Tensor zero = builder.Fill({}, Literal::Int(DType::kInt8, 0));
  return {builder.Materialize(Quantized(x / scale, zero, {{-kMost, kMost}})),
          scale};
}

Codes AsymmetricCodes(const Tensor& x, const Axes& axes, Interval range,
                      DType scales) {
  if (!x.ok()) return {x, x};
  Builder& builder = x.builder();
  const Tensor none = ScalarLike(x, 0);
  const Tensor least = Minimum(Reduce(Combiner::kMin, x, axes), none);
  const Tensor most = Maximum(Reduce(Combiner::kMax, x, axes), none);
  const Tensor scale =
      builder.Materialize(Cast(ScaleFor(most - least, range.max), scales));
  const Tensor zero = builder.Materialize(
      Quantized(-least / Cast(scale, kReal),
                builder.Fill({}, Literal::Int(DType::kUint8, 0)), range));
  return {builder.Materialize(Quantized(x / Cast(scale, kReal), zero, range)),
          scale, zero};
}

Tensor RoundedInGroups(const Tensor& x) {
  RETURN_IF_ERROR(x.status());
  Shape split = x.shape();
  split.back() = FloorDiv(split.back(), kGroup);
  split.emplace_back(kGroup);
  const Codes codes = SymmetricCodes(Reshape(x, split), {-1});
  return x.builder().Materialize(Reshape(codes.Dequantized(), x.shape()));
}

}  // namespace polyloom::ops
