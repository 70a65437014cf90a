// Normalizations, and their gradients.

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

enum Statistic : uint8_t { kMean = 1, kRstd, kVariance };

// The input, its weight and its bias.
Operands WithAffine(const Arguments& a) {
  return {a.tensor("input"), a.optional_tensor("weight"),
          a.optional_tensor("bias")};
}

Tensor WithRunningStatistics(const Arguments& a) {
  return CallOne("batch_norm",
                 {a.tensor("input"), a.optional_tensor("running_mean"),
                  a.optional_tensor("running_var"), a.optional_tensor("weight"),
                  a.optional_tensor("bias")},
                 {{"epsilon", a.real("eps")}, {"axis", 1}});
}

// New values for arguments, by name.
using Updates = std::vector<std::pair<std::string, Tensor>>;

absl::Status Store(const Arguments& /*unused*/, const Updates& updates) {
  if (updates.empty()) return absl::OkStatus();
  return Unsupported("in training mode it changes its running statistics");
}

// Moves the running statistics towards those of samples of `count` elements.
Updates MovingAverages(const Arguments& a, const Tensor& mean,
                       const Tensor& variance, const SymInt& count) {
  const double momentum = a.real("momentum");
  Updates updates = {
      {"running_mean", mean},
      {"running_var", variance * (CountLike(variance, count) /
                                  CountLike(variance, count - 1))}};
  std::erase_if(updates,
                [&](const auto& update) { return !a.has(update.first); });
  for (auto& [name, value] : updates) {
    value = value * momentum + a.tensor(name) * (1 - momentum);
  }
  return updates;
}

SymInt CountPerChannel(const Tensor& x) {
  SymInt count = 1;
  for (const int64_t axis : AllButChannels(x)) count = count * x.shape()[axis];
  return count;
}

// Returns y, the mean and rstd, of which evaluation leaves the last two empty.
Results NormalizeBatch(const Arguments& a, Updates& updates) {
  const Tensor x = a.tensor("input");
  if (!a.flag("training")) {
    const Tensor empty = Expand(ScalarLike(x, 0), {0});
    return std::vector{WithRunningStatistics(a), empty, empty};
  }
  ASSIGN_OR_RETURN(std::vector<Tensor> results,
                   Call("batch_norm_training", WithAffine(a),
                        {{"epsilon", a.real("eps")}, {"axis", 1}}));
  updates =
      MovingAverages(a, results[kMean], results[kVariance], CountPerChannel(x));
  results.pop_back();
  return results;
}

Results BatchNorm(const Arguments& a) {
  Updates updates;
  Results results = NormalizeBatch(a, updates);
  RETURN_IF_ERROR(Store(a, updates));
  return results;
}

// Returns the running statistics, instead of changing them.
Results FunctionalBatchNorm(const Arguments& a) {
  Updates updates = {{"running_mean", a.tensor("running_mean")},
                     {"running_var", a.tensor("running_var")}};
  ASSIGN_OR_RETURN(std::vector<Tensor> results, NormalizeBatch(a, updates));
  for (const auto& [name, value] : updates) results.push_back(value);
  return results;
}

// Adds the empty workspace that only cuDNN uses.
template <Lowering::ManyResults kNorm>
Results WithReserve(const Arguments& a) {
  ASSIGN_OR_RETURN(std::vector<Tensor> results, kNorm(a));
  results.insert(results.begin() + 3,
                 a.builder().Fill({0}, Literal::Int(DType::kUint8, 0)));
  return results;
}

Results NormalizeGroups(const Arguments& a, const SymInt& groups) {
  return Call("group_norm", WithAffine(a),
              {{"epsilon", a.real("eps")}, {"groups", groups}});
}

Results GroupNorm(const Arguments& a) {
  return NormalizeGroups(a, a.size(a.has("group") ? "group" : "num_groups"));
}

Tensor InstanceNorm(const Arguments& a) {
  if (!a.flag("use_input_stats")) return WithRunningStatistics(a);
  const Tensor x = a.tensor("input");
  if (x.rank() < 2) return Invalid("the input has no channels");
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   NormalizeGroups(a, x.shape()[1]));
  const auto average = [&](Statistic statistic) {
    return Squeeze(Mean(results[statistic], {0}), {0});
  };
  RETURN_IF_ERROR(
      Store(a, MovingAverages(a, average(kMean), average(kVariance),
                              Product(absl::MakeSpan(x.shape()).subspan(2)))));
  return results[0];
}

Axes NormalizedAxes(const Arguments& a) {
  return TrailingAxes(std::ssize(a.sizes("normalized_shape")));
}

Results LayerNorm(const Arguments& a) {
  return Call(
      "layer_norm", WithAffine(a),
      {{"epsilon", a.real("eps")}, {"axis", -std::ssize(NormalizedAxes(a))}});
}

Results RmsNorm(const Arguments& a) {
  const Tensor x = a.tensor("input");
  const double precision = x.dtype() == DType::kFloat64
                               ? std::numeric_limits<double>::epsilon()
                               : std::numeric_limits<float>::epsilon();
  return Call("rms_norm", {x, a.optional_tensor("weight")},
              {{"epsilon", a.has("eps") ? a.real("eps") : precision},
               {"axis", -std::ssize(NormalizedAxes(a))}});
}

// Gives `v` the norms `g` along one axis, or as a whole if that is -1.
Results WeightNorm(const Arguments& a) {
  const Tensor v = a.tensor("v");
  Axes others = TrailingAxes(v.rank());
  if (a.integer("dim") != -1) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.integer("dim"), v.rank()));
    others.erase(others.begin() + axis);
  }
  const Tensor norms = Sqrt(Sum(v * v, others));
  return std::vector{v * a.builder().Materialize(a.tensor("g") / norms), norms};
}

// The gradient of x, from that of `standard`, which is (x - mean)*rstd.
Tensor ThroughStandardizing(const Tensor& gradient, const Tensor& standard,
                            const Tensor& rstd, const Axes& axes) {
  const Tensor offset = Mean(gradient, axes);
  const Tensor slope = Mean(gradient * standard, axes);
  return (gradient - offset - standard * slope) * rstd;
}

// The gradients of the input, and of a weight and a bias that span all axes but
// `shared`.
Results WithAffineGradients(const Tensor& of_input, const Tensor& gradient,
                            const Tensor& standard, const Axes& shared) {
  const Tensor of_weight = SumAway(gradient * standard, shared);
  return std::vector{of_input, of_weight, SumAway(gradient, shared)};
}

Tensor ChannelWeights(const Arguments& a) {
  const Tensor x = a.tensor("input");
  return a.has("weight") ? PerChannel(a.tensor("weight"), x) : ScalarLike(x, 1);
}

Results BatchNormBackward(const Arguments& a) {
  const Tensor gradient = a.tensor("grad_out");
  const Tensor x = a.tensor("input");
  const bool training = a.flag("train");
  const auto statistic = [&](const std::string& name) -> Tensor {
    if (!a.has(name)) return Invalid("argument ", name, " is None");
    return PerChannel(a.tensor(name), x);
  };
  const Tensor rstd = training
                          ? statistic("save_invstd")
                          : Rsqrt(statistic("running_var") + a.real("eps"));
  const Tensor standard =
      (x - statistic(training ? "save_mean" : "running_mean")) * rstd;
  const Tensor scale = rstd * ChannelWeights(a);
  const Axes axes = AllButChannels(x);
  const Tensor of_weight = SumAway(gradient * standard, axes);
  const Tensor of_bias = SumAway(gradient, axes);
  // The same sums give the means that ThroughStandardizing() would take.
  const auto mean = [&](const Tensor& sum) {
    return PerChannel(
        a.builder().Materialize(sum / CountLike(sum, CountPerChannel(x))), x);
  };
  const Tensor centered =
      training ? gradient - mean(of_bias) - standard * mean(of_weight)
               : gradient;
  return std::vector{centered * scale, of_weight, of_bias};
}

Results LayerNormBackward(const Arguments& a) {
  const Tensor gradient = a.tensor("grad_out");
  const Tensor rstd = a.tensor("rstd");
  const Tensor standard = (a.tensor("input") - a.tensor("mean")) * rstd;
  const Axes axes = NormalizedAxes(a);
  Axes rows;
  for (int64_t axis = 0; axis < gradient.rank() - std::ssize(axes); ++axis) {
    rows.push_back(axis);
  }
  const Tensor weighted =
      a.has("weight") ? gradient * a.tensor("weight") : gradient;
  return WithAffineGradients(
      ThroughStandardizing(weighted, standard, rstd, axes), gradient, standard,
      rows);
}

Results GroupNormBackward(const Arguments& a) {
  const Tensor gradient = a.tensor("grad_out");
  const Tensor x = a.tensor("input");
  if (x.rank() < 2) return Invalid("the input has no channels");
  Shape grouped = x.shape();
  grouped[1] = FloorDiv(grouped[1], a.size("group"));
  grouped.insert(grouped.begin() + 1, a.size("group"));
  Shape per_group(grouped.begin(), grouped.begin() + 2);
  per_group.resize(grouped.size(), 1);
  const Tensor rstd = Reshape(a.tensor("rstd"), per_group);
  const Tensor standard =
      (Reshape(x, grouped) - Reshape(a.tensor("mean"), per_group)) * rstd;
  // Two sums for each channel of each sample give all the others.
  const Tensor given = Reshape(gradient, grouped);
  const Axes pixels = TrailingAxes(x.rank() - 2);
  const Tensor plain = a.builder().Materialize(Sum(given, pixels));
  const Tensor scaled = a.builder().Materialize(Sum(given * standard, pixels));
  Shape per_channel(grouped.begin() + 1, grouped.begin() + 3);
  per_channel.resize(x.rank(), 1);
  const Tensor weight = a.has("weight")
                            ? Reshape(a.tensor("weight"), per_channel)
                            : ScalarLike(x, 1);
  const auto mean = [&](const Tensor& sums) {
    const SymInt count = Product(absl::MakeSpan(grouped).subspan(2));
    return a.builder().Materialize(Sum(sums * weight, {2}) /
                                   CountLike(x, count));
  };
  const auto over_samples = [&](const Tensor& sums) {
    return Reshape(Sum(sums, {0}), {x.shape()[1]});
  };
  const Tensor centered = given * weight - mean(plain);
  return std::vector{
      Reshape((centered - standard * mean(scaled)) * rstd, x.shape()),
      over_samples(scaled), over_samples(plain)};
}

}  // namespace

std::vector<Lowering> NormalizationLowerings() {
  constexpr std::string_view kEvaluating =
      "Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean=None, "
      "Tensor? running_var=None, bool training=False, float momentum, "
      "float eps";
  constexpr std::string_view kTraining =
      "Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, "
      "Tensor running_var, bool training=True, float momentum, float eps";
  return {
      {"batch_norm native_batch_norm _native_batch_norm_legit "
       "_native_batch_norm_legit.no_stats _native_batch_norm_legit_no_training",
       kEvaluating, BatchNorm},
      {"_native_batch_norm_legit_functional", kTraining, FunctionalBatchNorm},
      {"_batch_norm_no_update", kEvaluating, WithReserve<BatchNorm>},
      {"_batch_norm_with_update", kTraining, WithReserve<BatchNorm>},
      {"_batch_norm_with_update_functional", kTraining,
       WithReserve<FunctionalBatchNorm>},
      {"instance_norm",
       "Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
       "Tensor? running_var, bool use_input_stats, float momentum, float eps",
       InstanceNorm},
      {"layer_norm native_layer_norm",
       "Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
       "Tensor? bias=None, float eps=1e-05",
       LayerNorm},
      {"rms_norm _fused_rms_norm",
       "Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
       "float? eps=None",
       RmsNorm},
      {"group_norm",
       "Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
       "float eps=1e-05",
       GroupNorm},
      {"native_group_norm",
       "Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, "
       "SymInt HxW, int group, float eps",
       GroupNorm},
      {"_weight_norm _weight_norm_interface", "Tensor v, Tensor g, int dim=0",
       WeightNorm},

      {"native_batch_norm_backward",
       "Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean, "
       "Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, "
       "bool train, float eps, bool[] output_mask",
       BatchNormBackward},
      {"native_layer_norm_backward",
       "Tensor grad_out, Tensor input, SymInt[] normalized_shape, Tensor mean, "
       "Tensor rstd, Tensor? weight, Tensor? bias, bool[] output_mask",
       LayerNormBackward},
      {"native_group_norm_backward",
       "Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, "
       "Tensor? weight, SymInt N, SymInt C, SymInt HxW, int group, "
       "bool[] output_mask",
       GroupNormBackward},
  };
}

}  // namespace polyloom::torch
