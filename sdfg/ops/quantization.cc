#include "sdfg/ops/quantization.h"

#include <optional>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

constexpr DType kReal = DType::kFloat32;
// A sum with it is rounded to an integer, which its lowest bits then hold.
constexpr double kRounder = 0x1.8p23;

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

}  // namespace polyloom::ops
