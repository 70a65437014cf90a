// Activation functions, and dropout as inference sees it.

#include <cstdint>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

Tensor Mish(Arguments& a) {
  return a.x() * Elementwise(ScalarOp::kTanh, {Softplus(a.x())});
}

Tensor Gelu(Arguments& a) {
  return ops::Gelu(a.x(), a.Text("approximate", "none"));
}

Tensor Swish(Arguments& a) {
  return a.x() * ops::Sigmoid(a.x() * a.Real("alpha", 1));
}

template <Tensor (*kGate)(Arguments&)>
Tensor Gated(Arguments& a) {
  const std::vector<Tensor> both = a.Aligned({kGate(a), a["B"]});
  RETURN_IF_ERROR(both[0].status());
  RETURN_IF_ERROR(both[1].status());
  RETURN_IF_ERROR(ops::RequireType("second input", both[1], both[0].dtype(),
                                   both[0].shape()));
  return both[0] * both[1];
}

Tensor HardSigmoid(Arguments& a) {
  return Ramp(a.x(), a.Real("alpha", 0.2), a.Real("beta", 0.5));
}

Tensor LeakyRelu(Arguments& a) {
  return ops::LeakyRelu(a.x(), ScalarLike(a.x(), a.Real("alpha", 0.01)));
}

Tensor LearnedRelu(Arguments& a) {
  const std::vector<Tensor> both = a.Aligned(a.All());
  return ops::LeakyRelu(both[0], both[1]);
}

Tensor Celu(Arguments& a) {
  const double alpha = a.Real("alpha", 1);
  return ops::Elu(a.x(), alpha, 1, 1 / alpha);
}

Tensor Selu(Arguments& a) {
  return ops::Elu(a.x(), a.Real("alpha", 1.6732632423543772),
                  a.Real("gamma", 1.0507009873554805), 1);
}

Tensor Shrink(Arguments& a) {
  const double bias = a.Real("bias", 0);
  const double limit = a.Real("lambd", 0.5);
  const DType dtype = a.x().dtype();
  const Tensor x = Cast(a.x(), IsFloat(dtype) ? dtype : DType::kFloat64);
  return Cast(Where(x < -limit, x + bias, Where(x > limit, x - bias, 0)),
              dtype);
}

Tensor Hardmax(const Tensor& x, int axis) {
  const Tensor first = CallOne("arg_max", {x}, {{"axis", axis}});
  return Cast(Equal(Iota(x.builder(), x.shape(), axis), first), x.dtype());
}

Tensor Softmax(const Tensor& x, int axis) {
  return CallOne("softmax", {x}, {{"axis", axis}});
}

Tensor LogSoftmax(const Tensor& x, int axis) {
  return CallOne("log_softmax", {x}, {{"axis", axis}, {"precise", 1}});
}

// Before opset 13, a row spans the axis and all later ones.
template <Tensor (*kOfRows)(const Tensor&, int)>
Tensor OfRows(const Tensor& x, int64_t named, int64_t opset) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  if (opset >= 13) return kOfRows(x, axis);
  Tensor rows = x;
  while (rows.rank() > axis + 1) rows = ops::MergeAxes(rows, axis);
  RETURN_IF_ERROR(rows.status());
  return Reshape(kOfRows(rows, axis), x.shape());
}

template <Tensor (*kOfRows)(const Tensor&, int)>
Tensor AlongRows(Arguments& a) {
  return OfRows<kOfRows>(a.x(), a.Int("axis", a.opset() < 13 ? 1 : -1),
                         a.opset());
}

Results Dropout(Arguments& a) {
  a.Ignore("seed");
  a.Ignore("ratio");
  ASSIGN_OR_RETURN(const Ints training, a.KnownInts("training_mode"));
  if (!training.empty() && training.front() != 0) {
    ASSIGN_OR_RETURN(const auto ratio, a.KnownReals("ratio"));
    if (ratio.empty() || ratio.front() != 0) {
      return Unsupported("training mode is not supported");
    }
  }
  const Tensor x = a.Read(a.value("data"));
  if (a.opset() < 10) return std::vector{x};  // Its mask held numbers.
  return std::vector{
      x, a.builder().Fill(x.shape(), Literal::Int(DType::kBool, 1))};
}

}  // namespace

std::vector<Lowering> ActivationLowerings() {
  return {
      {"Relu", 6, "X", +[](Arguments& a) { return Relu(a.x()); }},
      {"LeakyRelu", 6, "X", LeakyRelu},
      {"PRelu", 7, "X slope", LearnedRelu},
      {"ThresholdedRelu", 10, "X",
       +[](Arguments& a) {
         return Where(a.x() > a.Real("alpha", 1), a.x(), 0);
       }},
      {"Elu", 6, "X",
       +[](Arguments& a) { return ops::Elu(a.x(), a.Real("alpha", 1), 1, 1); }},
      {"Celu", 12, "X", Celu},
      {"Selu", 6, "X", Selu},
      {"Gelu", 20, "X", Gelu},
      {"GeGLU", 29, "A B", Gated<Gelu>},
      {"Sigmoid", 6, "X", +[](Arguments& a) { return ops::Sigmoid(a.x()); }},
      {"Swish", 24, "X", Swish},
      {"SwiGLU", 28, "A B", Gated<Swish>},
      {"HardSigmoid", 6, "X", HardSigmoid},
      {"HardSwish", 14, "X",
       +[](Arguments& a) { return a.x() * Ramp(a.x(), 1.0 / 6, 0.5); }},
      {"Softplus", 1, "X", +[](Arguments& a) { return Softplus(a.x()); }},
      {"Softsign", 1, "input",
       +[](Arguments& a) { return a.x() / (Abs(a.x()) + 1.0); }},
      {"Mish", 18, "X", Mish},
      {"Shrink", 9, "input", Shrink},

      {.op = "Softmax",
       .since = 1,
       .inputs = "input",
       .lower = AlongRows<Softmax>,
       .keeps_unrounded = true},
      {"LogSoftmax", 1, "input", AlongRows<LogSoftmax>},
      {"Hardmax", 1, "input", AlongRows<Hardmax>},
      {"Dropout", 7, "data ratio? training_mode!?", Dropout, "Training mode"},
  };
}

Tensor SoftmaxOfOpset(const Tensor& x, int64_t axis, int64_t opset) {
  return OfRows<Softmax>(x, axis, opset);
}

}  // namespace polyloom::onnx
