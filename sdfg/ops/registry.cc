#include "sdfg/ops/registry.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/escaping.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/fused_products.h"
#include "sdfg/ops/indexing.h"
#include "sdfg/ops/rows.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

std::vector<Operator> AllOperators() {
  // clang-format off
  return {
      {"matmul", ops::Matmul, 2, 2, {"wide", "tf32"}},
      {"linear", ops::Linear, 2, 3, {"tf32"}},
      {"fused_linear", ops::FusedLinear, 2, 4, {"activation", "tf32"}},
      {"einsum", ops::Einsum, 1, 32, {"equation"}},
      {"attention", ops::Attention, 3, 5,
       {"scale", "causal", "causal_adds", "fill", "softmax"}},
      {"attention_gradient", ops::AttentionGradient, 6, 7, {"scale", "causal"}},
      {"recurrence", ops::Recurrence, 4, 8, {"cell", "reverse"}},
      {"convolution", ops::Convolution, 2, 3,
       {"stride", "padding", "dilation", "groups", "tf32"}},
      {"fused_convolution", ops::FusedConvolution, 2, 4,
       {"stride", "padding", "dilation", "groups", "activation", "tf32"}},
      {"transposed_convolution", ops::TransposedConvolution, 2, 3,
       {"stride", "padding", "dilation", "groups", "output_size"}},
      {"convolution_weight_gradient", ops::ConvolutionWeightGradient, 2, 2,
       {"stride", "padding", "dilation", "groups", "window"}},
      {"unfold", ops::UnfoldPatches, 1, 1,
       {"window", "stride", "padding", "dilation"}},
      {"fold", ops::FoldPatches, 1, 1,
       {"output_size", "stride", "padding", "dilation"}},
      {"max_pool_with_indices", ops::MaxPoolWithIndices, 1, 1,
       {"window", "stride", "padding", "dilation", "ceil_mode"}},
      {"max_pool", ops::MaxPool, 1, 1,
       {"window", "stride", "padding", "dilation", "ceil_mode"}},
      {"avg_pool", ops::AvgPool, 1, 1,
       {"window", "stride", "padding", "dilation", "ceil_mode",
        "count_include_pad", "divisor"}},
      {"adaptive_avg_pool", ops::AdaptiveAvgPool, 1, 1, {"output_size"}},
      {"adaptive_max_pool", ops::AdaptiveMaxPool, 1, 1, {"output_size"}},
      {"avg_pool_gradient", ops::AvgPoolGradient, 2, 2,
       {"window", "stride", "padding", "dilation", "ceil_mode",
        "count_include_pad", "divisor"}},
      {"adaptive_avg_pool_gradient", ops::AdaptiveAvgPoolGradient, 2, 2,
       {"output_size"}},
      {"pad", ops::PadFromInside, 1, 1, {"before", "after", "mode"}},
      {"resize", ops::Resize, 1, 1,
       {"output_size", "mode", "centered", "scales", "align_corners",
        "antialias"}},
      {"grid_sample", ops::GridSample, 2, 2,
       {"mode", "padding", "align_corners"}},
      {"batch_norm_training", ops::BatchNormTraining, 1, 3,
       {"epsilon", "axis"}},
      {"group_norm", ops::GroupNorm, 1, 3, {"epsilon", "groups"}},
      {"rms_norm", ops::RmsNorm, 1, 2, {"epsilon", "axis"}},
      {"safe_softmax", ops::SafeSoftmax, 1, 1, {"axis"}},
      {"batch_norm", ops::BatchNorm, 3, 5, {"epsilon", "axis"}},
      {"layer_norm", ops::LayerNorm, 1, 3, {"epsilon", "axis"}},
      {"softmax", ops::Softmax, 1, 1, {"axis"}},
      {"log_softmax", ops::LogSoftmax, 1, 1, {"axis", "precise"}},
      {"sum", ops::ReduceSum, 1, 1, {"axes", "keep_axes"}},
      {"mean", ops::ReduceMean, 1, 1, {"axes", "keep_axes"}},
      {"prod", ops::ReduceProd, 1, 1, {"axes", "keep_axes"}},
      {"max", ops::ReduceMax, 1, 1, {"axes", "keep_axes"}},
      {"min", ops::ReduceMin, 1, 1, {"axes", "keep_axes"}},
      {"var", ops::Variance, 1, 1, {"axes", "keep_axes", "correction"}},
      {"scan", ops::Scan, 1, 1, {"axis", "combiner"}},
      {"running_extreme", ops::RunningExtreme, 1, 1, {"axis", "largest"}},
      {"arg_max", ops::ArgMax, 1, 1, {"axis"}},
      {"arg_min", ops::ArgMin, 1, 1, {"axis"}},
      {"top_k", ops::TopK, 1, 1, {"axis", "count", "descending"}},
      {"position_of_rank", ops::PositionOfRank, 2, 2, {"axis"}},
      {"is_in", ops::IsIn, 2, 2, {}},
      {"search_sorted", ops::SearchSorted, 2, 2, {"right"}},
      {"gather", ops::GatherSlices, 2, 1 + ops::kMostIndices, {"axis"}},
      {"gather_elements", ops::GatherElements, 2, 2, {"axis"}},
      {"sum_bags", ops::SumBags, 4, 5, {}},
      {"scatter", ops::ScatterSlices, 3, 2 + ops::kMostIndices,
       {"axis", "combiner"}},
      {"scatter_elements", ops::ScatterElements, 3, 3, {"axis", "combiner"}},
      {"elementwise", ops::Pointwise, 1, 3, {"op"}},
      {"cast", ops::Convert, 1, 1, {"dtype"}},
      {"slice", ops::SliceView, 1, 1, {"axis", "begin", "end", "step"}},
      {"permute", ops::PermuteView, 1, 1, {"order"}},
      {"reshape", ops::ReshapeView, 1, 1, {"shape"}},
      {"expand", ops::ExpandView, 1, 1, {"shape"}},
  };
  // clang-format on
}

// Only grows, and a deque's elements stay where they are.
struct Registry {
  Registry() {
    std::ranges::move(AllOperators(), std::back_inserter(operators));
  }

  static Registry& Get() {
    static absl::NoDestructor<Registry> registry;
    return *registry;
  }

  const Operator* Find(std::string_view name) const {
    const auto found = std::ranges::find(operators, name, &Operator::name);
    return found == operators.end() ? nullptr : &*found;
  }

  std::mutex mutex;
  std::deque<Operator> operators;
  std::deque<std::string> names;  // Those that are not literals.
};

}  // namespace

absl::StatusOr<const Operator*> FindOperator(std::string_view name) {
  Registry& registry = Registry::Get();
  const std::scoped_lock lock(registry.mutex);
  if (const Operator* found = registry.Find(name)) return found;
  return Invalid("there is no operator \"", absl::CEscape(name), "\"");
}

absl::Status RegisterOperator(Operator op) {
  Registry& registry = Registry::Get();
  const std::scoped_lock lock(registry.mutex);
  if (registry.Find(op.name) != nullptr) {
    return Invalid("there is an operator \"", absl::CEscape(op.name),
                   "\" already");
  }
  op.name = registry.names.emplace_back(op.name);
  for (std::string_view& name : op.attribute_names) {
    name = registry.names.emplace_back(name);
  }
  registry.operators.push_back(std::move(op));
  return absl::OkStatus();
}

}  // namespace polyloom
