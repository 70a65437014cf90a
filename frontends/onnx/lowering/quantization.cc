#include "frontends/onnx/lowering/quantization.h"

#include <cstdint>
#include <optional>
#include <string_view>

#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/narrow_types.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

absl::StatusOr<std::string_view> TypeName(const Arguments& a,
                                          std::string_view input) {
  if (const auto narrow = NarrowTypeOf(a, input)) return NameOf(*narrow);
  const Tensor x = a[input];
  RETURN_IF_ERROR(x.status());
  return Name(x.dtype());
}

}  // namespace

Tensor OverAxis(const Arguments& a, std::string_view input,
                const Tensor& numbers, const Tensor& codes, int axis) {
  const SymInt& size = codes.shape()[axis];
  const Tensor vector = a.Conform(numbers, 0, size);
  RETURN_IF_ERROR(vector.status());
  if (vector.shape() != Shape{size}) {
    return Invalid("its input '", input, "' is a ", ops::Describe(numbers),
                   ", but axis ", axis, " of the data has ", size, " elements");
  }
  return ops::AlongAxis(vector, axis, codes.rank());
}

Shape BlocksOf(Shape shape, int axis, int64_t block) {
  shape[axis] = CeilDiv(shape[axis], block);
  return shape;
}

Tensor OverBlocks(std::string_view input, const Tensor& numbers,
                  const Shape& shape, int axis, int64_t block) {
  RETURN_IF_ERROR(numbers.status());
  if (block < 1) return Invalid("the block size cannot be ", block);
  const Shape blocks = BlocksOf(shape, axis, block);
  if (numbers.shape() != blocks) {
    return Invalid("its input '", input, "' is a ", ops::Describe(numbers),
                   ", but blocks of ", block, " need a ",
                   TypeString(numbers.dtype(), blocks));
  }
  return numbers.builder().Compute(shape, [&](Indices indices) {
    indices[axis] = FloorDiv(indices[axis], block);
    return numbers(indices);
  });
}

absl::Status CheckZeroPointType(const Arguments& a, std::string_view zero,
                                std::string_view codes) {
  ASSIGN_OR_RETURN(const std::string_view given, TypeName(a, zero));
  ASSIGN_OR_RETURN(const std::string_view wanted, TypeName(a, codes));
  if (given == wanted) return absl::OkStatus();
  return Invalid("its zero point '", zero, "' holds ", given, ", but '", codes,
                 "' holds ", wanted);
}

Tensor ScaleOrZero(const Arguments& a, std::string_view input,
                   const Tensor& codes, std::optional<int64_t> axis) {
  RETURN_IF_ERROR(codes.status());
  Tensor numbers = a[input];
  if (!axis || Product(numbers.shape()) == 1) return OneNumber(a, input);
  ASSIGN_OR_RETURN(const int resolved, ResolveAxis(*axis, codes.rank()));
  // Each matrix of a batch may have a vector of its own.
  if (numbers.rank() > 1 && numbers.rank() == codes.rank()) return numbers;
  return OverAxis(a, input, numbers, codes, resolved);
}

Tensor RealNumbers(const Arguments& a, const QuantizedInput& input,
                   std::optional<int64_t> axis) {
  const Tensor codes = a[input.codes];
  std::optional<Tensor> zero;
  if (a.Given(input.zero)) {
    RETURN_IF_ERROR(CheckZeroPointType(a, input.zero, input.codes));
    zero = ScaleOrZero(a, input.zero, codes, axis);
  }
  return ops::Dequantized(codes, ScaleOrZero(a, input.scale, codes, axis),
                          zero);
}

QuantizedTensor QuantizeToFit(const Tensor& x) {
  if (!x.ok()) return {x, x, x};
  Builder& builder = x.builder();
  const Attributes all = {{"axes", AxesFrom(x, 0)}};
  const Tensor least = Minimum(CallOne("min", {x}, all), ScalarLike(x, 0));
  const Tensor range = Relu(CallOne("max", {x}, all)) - least;
  const Tensor scale =
      builder.Materialize(Where(Equal(range, 0), 1, range / 255.0));
  const Tensor zero = builder.Materialize(ops::Quantized(
      -least / scale, builder.Fill({}, Literal::Int(DType::kUint8, 0))));
  return {ops::Quantized(x / scale, zero), scale, zero};
}

}  // namespace polyloom::onnx
