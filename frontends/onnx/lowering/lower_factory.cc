// Operators that make tensors from attributes and sizes.

#include <algorithm>
#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/fold.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

absl::StatusOr<Array> ConstantOf(Arguments& a) {
  if (a.Has("value")) return a.Get<Array>("value");
  if (a.Has("value_int")) return Array::Of<int64_t>({}, {a.Int("value_int")});
  if (a.Has("value_float")) {
    return Array::Of<float>({}, {static_cast<float>(a.Real("value_float"))});
  }
  if (a.Has("value_ints")) {
    const Ints numbers = a.List("value_ints");
    return Array::Of({std::ssize(numbers)}, numbers);
  }
  if (a.Has("value_floats")) {
    const auto numbers = a.Get<std::vector<double>>("value_floats");
    return Array::Of({std::ssize(numbers)},
                     std::vector<float>(numbers.begin(), numbers.end()));
  }
  return Unsupported("only a dense tensor of numbers is supported");
}

Values Constant(Arguments& a) {
  const std::string& name = a.builder().location().label;
  if (a.Has<NarrowArray>("value")) {
    return std::vector{Value::Of(a.Get<NarrowArray>("value"), name)};
  }
  ASSIGN_OR_RETURN(const Array array, ConstantOf(a));
  return std::vector{Value::Of(array, name)};
}

Values ShapeOf(Arguments& a) {
  const Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  const int64_t rank = x.rank();
  const auto position = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = position(a.Int("start", 0));
  const int64_t end = std::max(start, position(a.Int("end", rank)));
  return std::vector{ValueOfSizes(
      {end - start}, {x.shape().begin() + start, x.shape().begin() + end})};
}

Tensor Filled(Arguments& a) {
  ASSIGN_OR_RETURN(const Shape shape, a.KnownSizes("input"));
  RETURN_IF_ERROR(CheckModelRank(shape.size()));
  const auto value = a.Get<Array>("value", Array(DType::kFloat32, {1}));
  if (value.size() != 1) return Invalid("its value must have one element");
  return a.builder().Fill(shape, value.At(0));
}

Tensor EyeLike(Arguments& a) {
  const Tensor x = a.x();
  if (x.rank() != 2) return Invalid("it takes a matrix");
  ASSIGN_OR_RETURN(const DType dtype,
                   a.Has("dtype") ? ElementType(a.Int("dtype")) : x.dtype());
  const Tensor offset =
      Iota(a.builder(), x.shape(), 1) - Iota(a.builder(), x.shape(), 0);
  return Cast(Equal(offset, SizeLike(x, a.Int("k", 0))), dtype);
}

Tensor OneHot(Arguments& a) {
  const Tensor values = a["values"];
  if (values.shape() != Shape{2}) return Invalid("it takes two values");
  SymInt depth;
  if (IsFloat(a["depth"].dtype())) {
    ASSIGN_OR_RETURN(const double real, a.KnownReal("depth"));
    depth = Literal::Float(DType::kInt64, real).AsInt();
  } else {
    ASSIGN_OR_RETURN(depth, a.KnownSize("depth"));
  }
  const int rank = a.x().rank() + 1;
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", -1), rank));
  const Tensor index = Unsqueeze(Cast(a.x(), DType::kInt64), axis);
  const SymInt wrap = a.opset() < 11 ? 0 : depth;
  const Tensor is_hot =
      Equal(Where(index < 0, index + SizeLike(index, wrap), index),
            ops::AlongAxis(Iota(a.builder(), {depth}, 0), axis, rank));
  return Where(is_hot, Row(values, 0, 1), Row(values, 0, 0));
}

// c0 - c1*cos(angle) + c2*cos(2*angle), as the angle goes once around.
Tensor CosineWindow(Arguments& a, double c0, double c1, double c2) {
  ASSIGN_OR_RETURN(const SymInt size, a.KnownSize("size"));
  ASSIGN_OR_RETURN(const DType dtype, ElementType(a.Int("output_datatype", 1)));
  const Tensor steps = Cast(Iota(a.builder(), {size}, 0), DType::kFloat64);
  const Tensor angle =
      steps * (2 * std::numbers::pi) /
      Number(steps, a.Flag("periodic", true) ? size : size - 1);
  const auto cos = [](const Tensor& x) {
    return Elementwise(ScalarOp::kCos, {x});
  };
  return Cast(cos(angle * 2.0) * c2 - cos(angle) * c1 + c0, dtype);
}

Tensor HammingWindow(Arguments& a) {
  if (a.opset() < 29) return CosineWindow(a, 25.0 / 46, 21.0 / 46, 0);
  return CosineWindow(a, a.Real("alpha", 0.54F), a.Real("beta", 0.46F), 0);
}

}  // namespace

std::vector<Lowering> FactoryLowerings() {
  return {
      {"Constant", 1, "", Constant, "Sparse values"},
      {"Shape", 1, "data", ShapeOf},
      {"Size", 1, "data",
       +[](Arguments& a) { return SizeLike(a.x(), Product(a.x().shape())); }},
      {"ConstantOfShape", 9, "input!", Filled},
      {"EyeLike", 9, "input", EyeLike},
      {"OneHot", 9, "indices depth! values", OneHot},
      {"HannWindow", 17, "size!",
       +[](Arguments& a) { return CosineWindow(a, 0.5, 0.5, 0); }},
      {"HammingWindow", 17, "size!", HammingWindow},
      {"BlackmanWindow", 17, "size!",
       +[](Arguments& a) { return CosineWindow(a, 0.42, 0.5, 0.08); }},
  };
}

}  // namespace polyloom::onnx
