// Matrix products, convolutions, pools and normalizations.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using Ints = std::vector<int64_t>;

Tensor Matmul(const Tensor& a, const Tensor& b) {
  return CallOne("matmul", {a, b});
}

Tensor Linear(const Arguments& a) {
  const Tensor weight = a.tensor("weight");
  const Tensor y = Matmul(
      a.tensor("input"), weight.rank() == 2 ? Transpose(weight, 0, 1) : weight);
  return a.has("bias") ? y + a.tensor("bias") : y;
}

// beta*self + alpha*product, where a beta of 0 hides even NaN in `self`.
Tensor AddProduct(const Arguments& a, const Tensor& product) {
  const auto scaled = [&](const Tensor& x, const std::string& factor) {
    return a.real(factor) == 1 ? x : x * Convert(a.tensor(factor), x.dtype());
  };
  const Tensor y = scaled(product, "alpha");
  return a.real("beta") == 0 ? y : y + scaled(a.self(), "beta");
}

Ints OnBothSides(const Ints& padding) {
  Ints both = padding;
  both.insert(both.end(), padding.begin(), padding.end());
  return both;
}

absl::StatusOr<Ints> ConvolutionPadding(const Arguments& a, size_t rank) {
  const auto* mode = a["padding"].As<std::string>();
  if (mode == nullptr) return OnBothSides(a.integers("padding", rank));
  Ints padding(2 * rank, 0);
  if (*mode == "valid") return padding;
  const auto weight = StaticShape(a.tensor("weight").shape());
  const Ints dilation = a.integers("dilation", rank);
  if (*mode != "same" || !weight || dilation.size() != rank) {
    return Unsupported("the padding ", *mode, " is not supported here");
  }
  for (size_t i = 0; i < rank; ++i) {
    const int64_t total = dilation[i] * ((*weight)[2 + i] - 1);
    padding[i] = total / 2;
    padding[rank + i] = total - padding[i];
  }
  return padding;
}

Tensor Convolution(const Arguments& a) {
  if (a.has("transposed") && a.flag("transposed")) {
    return Unsupported("a transposed convolution is not supported");
  }
  const Tensor x = a.tensor("input");
  const Tensor weight = a.tensor("weight");
  if (weight.rank() < 3) return Invalid("the weight has no window");
  const size_t rank = weight.rank() - 2;
  ASSIGN_OR_RETURN(const Ints padding, ConvolutionPadding(a, rank));
  const bool batched = x.rank() == weight.rank();
  const Tensor y = CallOne(
      "convolution",
      {batched ? x : Unsqueeze(x, 0), weight, a.optional_tensor("bias")},
      {{"stride", a.integers("stride", rank)},
       {"padding", padding},
       {"dilation", a.integers("dilation", rank)},
       {"groups", a.integer("groups")}});
  return batched ? y : Squeeze(y, {0});
}

Attributes PoolWindow(const Arguments& a, size_t rank) {
  const Ints window = a.integers("kernel_size", rank);
  const Ints stride = a.integers("stride", rank);
  return {{"window", window},
          {"stride", stride.empty() ? window : stride},
          {"padding", OnBothSides(a.integers("padding", rank))},
          {"ceil_mode", int64_t{a.flag("ceil_mode")}}};
}

template <size_t kRank>
Tensor MaxPool(const Arguments& a) {
  return CallOne(
      "max_pool", {a.self()},
      PoolWindow(a, kRank).Set("dilation", a.integers("dilation", kRank)));
}

template <size_t kRank>
Tensor AvgPool(const Arguments& a) {
  Attributes attributes = PoolWindow(a, kRank);
  attributes.Set("count_include_pad", int64_t{a.flag("count_include_pad")});
  if (a.has("divisor_override")) {
    attributes.Set("divisor", a.integer("divisor_override"));
  }
  return CallOne("avg_pool", {a.self()}, attributes);
}

template <size_t kRank>
Tensor AdaptiveAvgPool(const Arguments& a) {
  return CallOne("adaptive_avg_pool", {a.self()},
                 {{"output_size", a.integers("output_size", kRank)}});
}

Tensor BatchNorm(const Arguments& a) {
  if ((a.has("training") && a.flag("training")) || !a.has("running_mean")) {
    return Unsupported(
        "statistics of the batch are not supported; call model.eval(), and "
        "track running statistics");
  }
  return CallOne("batch_norm",
                 {a.tensor("input"), a.tensor("running_mean"),
                  a.optional_tensor("running_var"), a.optional_tensor("weight"),
                  a.optional_tensor("bias")},
                 {{"epsilon", a.real("eps")}, {"axis", 1}});
}

Results LayerNorm(const Arguments& a) {
  return Call("layer_norm",
              {a.tensor("input"), a.optional_tensor("weight"),
               a.optional_tensor("bias")},
              {{"epsilon", a.real("eps")},
               {"axis", -std::ssize(a.sizes("normalized_shape"))}});
}

// A layer norm over [n, groups, channels in group, spatial...].
Tensor GroupNorm(const Arguments& a) {
  const Tensor x = a.tensor("input");
  if (x.rank() < 2) return Invalid("the input has no channels");
  const int64_t groups = a.integer(a.has("group") ? "group" : "num_groups");
  Shape grouped = x.shape();
  grouped[1] = FloorDiv(grouped[1], groups);
  grouped.insert(grouped.begin() + 1, groups);
  Tensor y = Reshape(CallOne("layer_norm", {Reshape(x, grouped)},
                             {{"epsilon", a.real("eps")}, {"axis", 2}}),
                     x.shape());
  Shape per_channel(x.rank() - 1, 1);
  per_channel[0] = x.shape()[1];
  if (a.has("weight")) y = y * Reshape(a.tensor("weight"), per_channel);
  if (a.has("bias")) y = y + Reshape(a.tensor("bias"), per_channel);
  return y;
}

}  // namespace

std::vector<Lowering> LayerLowerings() {
  constexpr std::string_view kMaxPool =
      "Tensor self, int[] kernel_size, int[] stride=[], int[] padding=0, "
      "int[] dilation=1, bool ceil_mode=False";
  constexpr std::string_view kAvgPool =
      "Tensor self, int[] kernel_size, int[] stride=[], int[] padding=0, "
      "bool ceil_mode=False, bool count_include_pad=True, "
      "int? divisor_override=None";
  constexpr std::string_view kAdaptivePool = "Tensor self, int[] output_size";
  return {
      {"matmul", "Tensor self, Tensor other",
       +[](const Arguments& a) { return Matmul(a.self(), a.tensor("other")); }},
      {"mm bmm", "Tensor self, Tensor mat2",
       +[](const Arguments& a) { return Matmul(a.self(), a.tensor("mat2")); }},
      {"mv", "Tensor self, Tensor vec",
       +[](const Arguments& a) { return Matmul(a.self(), a.tensor("vec")); }},
      {"dot", "Tensor self, Tensor tensor",
       +[](const Arguments& a) {
         return Matmul(a.self(), a.tensor("tensor"));
       }},
      {"linear", "Tensor input, Tensor weight, Tensor? bias=None", Linear},
      {"addmm",
       "Tensor self, Tensor mat1, Tensor mat2, Scalar beta=1, Scalar alpha=1",
       +[](const Arguments& a) {
         return AddProduct(a, Matmul(a.tensor("mat1"), a.tensor("mat2")));
       }},
      {"baddbmm",
       "Tensor self, Tensor batch1, Tensor batch2, Scalar beta=1, "
       "Scalar alpha=1",
       +[](const Arguments& a) {
         return AddProduct(a, Matmul(a.tensor("batch1"), a.tensor("batch2")));
       }},

      {"conv1d conv2d conv3d convolution",
       "Tensor input, Tensor weight, Tensor? bias=None, int[] stride=1, "
       "int[] padding=0, int[] dilation=1, bool transposed=False, int groups=1",
       Convolution},
      {"conv1d.padding conv2d.padding conv3d.padding",
       "Tensor input, Tensor weight, Tensor? bias=None, int[] stride=1, "
       "str padding=valid, int[] dilation=1, int groups=1",
       Convolution},

      {"max_pool1d max_pool1d_with_indices", kMaxPool, MaxPool<1>},
      {"max_pool2d max_pool2d_with_indices", kMaxPool, MaxPool<2>},
      {"max_pool3d max_pool3d_with_indices", kMaxPool, MaxPool<3>},
      {"avg_pool1d", kAvgPool, AvgPool<1>},
      {"avg_pool2d", kAvgPool, AvgPool<2>},
      {"avg_pool3d", kAvgPool, AvgPool<3>},
      {"adaptive_avg_pool1d", kAdaptivePool, AdaptiveAvgPool<1>},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d", kAdaptivePool,
       AdaptiveAvgPool<2>},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d", kAdaptivePool,
       AdaptiveAvgPool<3>},

      {"batch_norm _native_batch_norm_legit_no_training "
       "_native_batch_norm_legit_functional",
       "Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
       "Tensor? running_var, bool training=False, float eps",
       BatchNorm},
      {"layer_norm native_layer_norm",
       "Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
       "Tensor? bias=None, float eps=1e-05",
       LayerNorm},
      {"group_norm",
       "Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
       "float eps=1e-05",
       GroupNorm},
      {"native_group_norm",
       "Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, "
       "SymInt HxW, int group, float eps",
       GroupNorm},
  };
}

}  // namespace polyloom::torch
