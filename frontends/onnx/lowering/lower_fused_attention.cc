// The attention that ONNX Runtime's optimizer and quantizer write.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/attention.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/quantization.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// The first three have the axes [batch, heads, length, size].
struct AttentionInputs {
  Tensor query;
  Tensor key;
  Tensor value;
  std::optional<Tensor> past_key;
  std::optional<Tensor> past_value;
  std::optional<Tensor> padding;
  std::optional<Tensor> bias;
};

// Which keys are no padding, for scores like `none`. A vector holds the end of
// each sequence, and then perhaps the start of each.
Tensor IsKept(const Arguments& a, const Tensor& padding, const Tensor& none) {
  RETURN_IF_ERROR(padding.status());
  if (padding.rank() == 2 || padding.rank() == 3) {
    const Tensor rows = padding.rank() == 2 ? Unsqueeze(padding, 1) : padding;
    return a.Aligned({none, Unsqueeze(rows, 1) > 0}).back();
  }
  const SymInt& batch = none.shape()[0];
  const bool has_starts = padding.shape() == Shape{batch * 2};
  const Tensor ends =
      has_starts ? Slice(padding, 0, 0, batch) : a.Conform(padding, 0, batch);
  RETURN_IF_ERROR(ends.status());
  if (ends.shape() != Shape{batch}) {
    return Unsupported("a ", ops::Describe(padding),
                       " is not supported as its mask");
  }
  const Tensor key =
      Cast(Iota(a.builder(), {none.shape()[3]}, 0), padding.dtype());
  Tensor is_kept = key < ops::AlongAxis(ends, 0, 4);
  if (!has_starts) return is_kept;
  const Tensor starts = Slice(padding, 0, batch, std::nullopt);
  return is_kept & (key >= ops::AlongAxis(starts, 0, 4));
}

// For scores like `none`, of queries that come after `past` keys.
Scoring ReadScoring(Arguments& a, const AttentionInputs& inputs,
                    const Tensor& none, const SymInt& past) {
  Scoring scoring{.scale = ScaleUnlessZero(a)};
  const auto add = [&](const Tensor& term) {
    scoring.bias = scoring.bias ? *scoring.bias + term : term;
  };
  const Tensor zero = ScalarLike(none, 0);
  const double filter = a.Real("mask_filter_value", -10000);
  if (inputs.padding) {
    add(Where(IsKept(a, *inputs.padding, none), zero, filter));
  }
  if (inputs.bias) add(a.Aligned({none, *inputs.bias}).back());
  if (!a.Flag("unidirectional") || none.shape()[2] == 1) return scoring;
  scoring.is_causal = past == 0;
  if (!scoring.is_causal) {
    const Shape last = {none.shape()[2], none.shape()[3]};
    const Tensor query = Iota(a.builder(), last, 0) + SizeLike(none, past);
    add(Where(Iota(a.builder(), last, 1) <= query, zero, -kInfinity));
  }
  return scoring;
}

// The result with its heads merged, and then all keys and all values.
Results AttendTo(Arguments& a, const AttentionInputs& inputs) {
  const Tensor& query = inputs.query;
  RETURN_IF_ERROR(query.status());
  RETURN_IF_ERROR(inputs.key.status());
  const Shape& size = query.shape();
  const auto extended = [&](const std::optional<Tensor>& past, Tensor fresh) {
    fresh = a.Conform(fresh, 0, size[0]);
    return past ? Join(a, {a.Conform(*past, 0, size[0]), fresh}, 2) : fresh;
  };
  const Tensor key = extended(inputs.past_key, inputs.key);
  RETURN_IF_ERROR(key.status());
  const SymInt keys = key.shape()[2];
  const Tensor value =
      a.Conform(extended(inputs.past_value, inputs.value), 2, keys);
  const Tensor none =
      Expand(ScalarLike(query, 0), {size[0], size[1], size[2], keys});
  RETURN_IF_ERROR(none.status());
  const Scoring scoring =
      ReadScoring(a, inputs, none, keys - inputs.key.shape()[2]);
  return std::vector{MergeHeads(Attend(a, query, key, value, scoring)), key,
                     value};
}

Results MultiHeadAttention(Arguments& a) {
  if (!a.Given("key") || !a.Given("value") || a["key"].rank() == 5) {
    return Unsupported("packed queries, keys and values are not supported");
  }
  const int64_t heads = a.Int("num_heads");
  SymInt biased;  // The biases of the three lie one after the other.
  const auto by_head = [&](std::string_view input) {
    Tensor x = a[input];
    // Keys and values from a cache have their heads, and their bias too.
    if (x.rank() == 4 && input != "query") return x;
    if (a.Given("bias") && x.rank() == 3) {
      const SymInt end = biased + x.shape()[2];
      x = Biased(a, x, Slice(a["bias"], 0, biased, end));
      biased = end;
    }
    return SplitHeads(x, heads);
  };
  return AttendTo(a, {.query = by_head("query"),
                      .key = by_head("key"),
                      .value = by_head("value"),
                      .past_key = a.Optional("past_key"),
                      .past_value = a.Optional("past_value"),
                      .padding = a.Optional("key_padding_mask"),
                      .bias = a.Optional("attention_bias")});
}

// Projects `x` to queries, keys and values. The cache holds the keys and the
// values along a first axis.
Results SelfAttention(Arguments& a, const Tensor& x, const Tensor& weights,
                      const std::optional<Tensor>& attention_bias) {
  a.AllowOnly("do_rotary", 0);
  a.AllowOnly("past_present_share_buffer", 0);
  a.Ignore("rotary_embedding_dim");  // It is about do_rotary.
  RETURN_IF_ERROR(weights.status());
  if (weights.rank() != 2) return Invalid("its weights are no matrix");
  const Tensor projected =
      CallOne("linear", {a.Conform(x, -1, weights.shape()[0]),
                         Transpose(weights, 0, 1), a.Optional("bias")});
  RETURN_IF_ERROR(projected.status());
  const Ints given = a.List("qkv_hidden_sizes", Ints());
  const Shape sizes = given.empty() ? Shape(3, FloorDiv(weights.shape()[1], 3))
                                    : Shape(given.begin(), given.end());
  if (sizes.size() != 3) return Invalid("it takes three hidden sizes");
  ASSIGN_OR_RETURN(const std::vector<Tensor> parts,
                   Divide(a, projected, projected.rank() - 1, sizes));
  const int64_t heads = a.Int("num_heads");
  AttentionInputs inputs{.query = SplitHeads(parts[0], heads),
                         .key = SplitHeads(parts[1], heads),
                         .value = SplitHeads(parts[2], heads),
                         .padding = a.Optional("mask_index"),
                         .bias = attention_bias};
  if (const std::optional<Tensor> past = a.Optional("past")) {
    RETURN_IF_ERROR(past->status());
    if (past->rank() != 5 || past->shape()[0] != 2) {
      return Invalid("a ", ops::Describe(*past), " is no cache");
    }
    inputs.past_key = Row(*past, 0, 0);
    inputs.past_value = Row(*past, 0, 1);
  }
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, AttendTo(a, inputs));
  return std::vector{results[0], Stack({results[1], results[2]}, 0)};
}

Results Attention(Arguments& a) {
  return SelfAttention(a, a.x(), a["weights"], a.Optional("attention_bias"));
}

Results QuantizedAttention(Arguments& a) {
  ASSIGN_OR_RETURN(
      std::vector<Tensor> results,
      SelfAttention(
          a, RealNumbers(a, {"input", "input_scale", "input_zero_point"}),
          RealNumbers(a, {"weight", "weight_scale", "weight_zero_point"}, 1),
          std::nullopt));
  const DType dtype = a.Read(a.value("bias")).dtype();
  for (Tensor& result : results) result = Cast(result, dtype);
  return results;
}

}  // namespace

std::vector<Lowering> FusedAttentionLowerings() {
  constexpr std::string_view kLimits =
      "`do_rotary`, a shared buffer for the cache, and masks with four axes";
  return {
      {"com.microsoft.MultiHeadAttention", kAnyOpset,
       "query key? value? bias? key_padding_mask? attention_bias? past_key? "
       "past_value? past_sequence_length- cache_indirection-",
       MultiHeadAttention, "Packed inputs, and the output `qk`"},
      {"com.microsoft.Attention", kAnyOpset,
       "input weights bias? mask_index? past? attention_bias? "
       "past_sequence_length-",
       Attention, kLimits},
      {"com.microsoft.QAttention", kAnyOpset,
       "input weight bias input_scale weight_scale mask_index? "
       "input_zero_point? weight_zero_point? past?",
       QuantizedAttention, kLimits},
  };
}

}  // namespace polyloom::onnx
