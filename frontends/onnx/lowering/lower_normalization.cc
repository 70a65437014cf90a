// Normalizations. Their parameters may be of other types than their data.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

std::optional<Tensor> Parameter(const Arguments& a, std::string_view input) {
  if (!a.Given(input)) return std::nullopt;
  return Cast(a[input], Widened(a.x().dtype()));
}

// ONNX's attributes are float32.
double Epsilon(Arguments& a) { return a.Real("epsilon", 1e-5F); }

Results BatchNorm(Arguments& a) {
  const Tensor x = Wide(a.Conform(a.x(), 1, Product(a["scale"].shape())));
  RETURN_IF_ERROR(x.status());
  const Attributes attributes = {{"epsilon", Epsilon(a)}, {"axis", 1}};
  const double momentum = a.Real("momentum", 0.9F);
  if (a.Int("spatial", 1) != 1) return Unsupported("it must be spatial");
  if (!a.Flag("training_mode")) {
    const Tensor y =
        CallOne("batch_norm",
                {x, Parameter(a, "input_mean"), Parameter(a, "input_var"),
                 Parameter(a, "scale"), Parameter(a, "B")},
                attributes);
    return std::vector{Cast(y, a.x().dtype())};
  }
  ASSIGN_OR_RETURN(
      const std::vector<Tensor> results,
      Call("batch_norm_training", {x, Parameter(a, "scale"), Parameter(a, "B")},
           attributes));
  const auto moved = [&](std::string_view input, const Tensor& current) {
    return Cast(Cast(a[input], x.dtype()) * momentum + current * (1 - momentum),
                a[input].dtype());
  };
  return std::vector{Cast(results[0], a.x().dtype()),
                     moved("input_mean", results[1]),
                     moved("input_var", results[3])};
}

Tensor InGroups(Arguments& a, const SymInt& groups,
                const std::optional<Tensor>& scale,
                const std::optional<Tensor>& bias) {
  return Cast(CallOne("group_norm", {Wide(a.x()), scale, bias},
                      {{"epsilon", Epsilon(a)}, {"groups", groups}}),
              a.x().dtype());
}

Tensor InstanceNorm(Arguments& a) {
  if (a.x().rank() < 2) return Invalid("the input has no channels");
  RETURN_IF_ERROR(
      a.RequireEqual(a.x().shape()[1], Product(a["scale"].shape())));
  return InGroups(a, a.x().shape()[1], Parameter(a, "scale"),
                  Parameter(a, "B"));
}

Tensor GroupNorm(Arguments& a) {
  a.Ignore("stash_type");
  const int64_t groups = a.Int("num_groups");
  if (a.x().rank() < 2 || groups < 1) return Invalid("there are no groups");
  const SymInt channels = a.x().shape()[1];
  // Before opset 21 there is one for each group.
  const auto per_channel = [&](std::string_view input) {
    Tensor given = Cast(a[input], Widened(a.x().dtype()));
    if (a.opset() >= 21) return given;
    return Reshape(
        Expand(Unsqueeze(given, 1), {groups, FloorDiv(channels, groups)}),
        {channels});
  };
  return InGroups(a, groups, per_channel("scale"), per_channel("bias"));
}

// Normalizes from the attribute "axis" on. The library node scales and shifts
// by those of the `parameters` that span just these axes.
Results OverLastAxes(Arguments& a, std::string_view op, Operands parameters) {
  const Tensor x = Wide(a.x());
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", -1), x.rank()));
  const Attributes attributes = {{"epsilon", Epsilon(a)}, {"axis", axis}};
  const Shape normalized(x.shape().begin() + axis, x.shape().end());
  const auto fits = [&](const std::optional<Tensor>& parameter) {
    return !parameter || parameter->shape() == normalized;
  };
  if (std::ranges::all_of(parameters, fits)) {
    parameters.insert(parameters.begin(), x);
    return Call(op, parameters, attributes);
  }
  ASSIGN_OR_RETURN(std::vector<Tensor> results, Call(op, {x}, attributes));
  Tensor& y = results[0];
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::optional<Tensor>& parameter = parameters[i];
    if (!parameter) continue;
    y = Elementwise(i == 0 ? ScalarOp::kMul : ScalarOp::kAdd,
                    a.Aligned({y, *parameter}));
  }
  return results;
}

Results LayerNorm(Arguments& a) {
  ASSIGN_OR_RETURN(const DType stash, ElementType(a.Int("stash_type", 1)));
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   OverLastAxes(a, "layer_norm",
                                {Parameter(a, "Scale"), Parameter(a, "B")}));
  return std::vector{Cast(results[0], a.x().dtype()), Cast(results[1], stash),
                     Cast(results[2], stash)};
}

Tensor RmsNorm(Arguments& a) {
  a.Ignore("stash_type");
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   OverLastAxes(a, "rms_norm", {Parameter(a, "scale")}));
  return Cast(results[0], a["scale"].dtype());
}

Results SimplifiedLayerNorm(Arguments& a) {
  ASSIGN_OR_RETURN(const DType stash, ElementType(a.Int("stash_type", 1)));
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   OverLastAxes(a, "rms_norm", {Parameter(a, "scale")}));
  return std::vector{Cast(results[0], a["scale"].dtype()),
                     Cast(results[1], stash)};
}

Tensor UnitNorm(Arguments& a) {
  const Tensor x = Wide(a.x());
  const int64_t p = a.Int("p", 2);
  if (p != 1 && p != 2) return Invalid("p must be 1 or 2");
  const Axes axes = {a.Int("axis", -1)};
  const Tensor norm = p == 1 ? Sum(Abs(x), axes) : Sqrt(Sum(x * x, axes));
  return Cast(Where(Equal(norm, 0), 0, x / norm), a.x().dtype());
}

Tensor Standardize(Arguments& a) {
  const Tensor x = Wide(a.x());
  const Axes axes = a.List("axes", Ints{0, 2, 3});
  const Attributes over = {{"axes", axes.empty() ? AxesFrom(x, 0) : axes},
                           {"keep_axes", 1}};
  const Tensor centered = x - CallOne("mean", {x}, over);
  const Tensor deviation = Sqrt(CallOne("var", {x}, over));
  return Cast(centered / (deviation + a.Real("epsilon", 1e-9F)), a.x().dtype());
}

}  // namespace

std::vector<Lowering> NormalizationLowerings() {
  return {
      {"BatchNormalization", 7, "X scale B input_mean input_var", BatchNorm,
       "Training mode before opset 14"},
      {"InstanceNormalization", 6, "input scale B", InstanceNorm},
      {"GroupNormalization", 18, "X scale bias", GroupNorm},
      // ONNX Runtime had it long before opset 17, and writes it there.
      {"LayerNormalization", 1, "X Scale B?", LayerNorm},
      {"RMSNormalization", 23, "X scale", RmsNorm},
      {"SimplifiedLayerNormalization", kAnyOpset, "X scale",
       SimplifiedLayerNorm},
      {"LpNormalization", 1, "input", UnitNorm},
      {"MeanVarianceNormalization", 9, "X", Standardize},
  };
}

}  // namespace polyloom::onnx
