// The attention of the language models that ONNX Runtime's model builder
// writes. The sequences of a batch may fill different parts of the cache.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/attention.h"
#include "frontends/onnx/lowering/layers.h"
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

constexpr std::string_view kTotal = "total_sequence_length";

void RefuseVariants(Arguments& a) {
  a.AllowOnly("causal", 1);
  a.AllowOnly("qk_output", 0);
  a.AllowOnly("sliding_window_cache", 0);
  a.AllowOnly("kv_cache_bit_width", 0);
  a.Choice("k_quant_type", {"NONE"});
  a.Choice("v_quant_type", {"NONE"});
  if (a.Int("smooth_softmax", -1) != -1) a.AllowOnly("smooth_softmax", 0);
  // These are about inputs that are refused.
  a.Ignore("qk_norm_epsilon");
  a.Ignore("q_norm_epsilon");
  a.Ignore("k_norm_epsilon");
}

// The queries, keys and values of the new tokens. All three may lie in "query".
Results ReadHeads(Arguments& a) {
  const int64_t heads = a.Int("num_heads");
  const int64_t shared = a.Int("kv_num_heads");
  if (shared < 1 || heads < 1 || heads % shared != 0) {
    return Invalid(heads, " heads cannot share ", shared, " keys evenly");
  }
  if (a.Given("key") != a.Given("value")) {
    return Invalid("it needs both keys and values, or neither");
  }
  if (!a.Given("key")) {
    const SymInt count = SymInt(shared) * 2 + heads;
    const Tensor all = SplitHeads(a.x(), count.AsConstant().value_or(0));
    RETURN_IF_ERROR(all.status());
    return Divide(a, all, 1, {heads, shared, shared});
  }
  std::vector<Tensor> all = {SplitHeads(a.x(), heads)};
  RETURN_IF_ERROR(all[0].status());
  const Shape size = all[0].shape();
  for (const std::string_view input : {"key", "value"}) {
    const Tensor x = SplitHeads(a[input], shared);
    all.push_back(a.Conform(a.Conform(x, 0, size[0]), 2, size[2]));
    RETURN_IF_ERROR(all.back().status());
    RETURN_IF_ERROR(ops::RequireType(input, all.back(), all[0].dtype(),
                                     {size[0], shared, size[2], size[3]}));
  }
  return all;
}

// Where the new tokens go.
struct Placement {
  SymInt cache_length;  // After the call.
  Tensor first;         // [batch or 1, 1]
  Tensor positions;     // [batch or 1, length]
};

// The cache keeps its length if that is enough, and else grows to the total.
absl::StatusOr<SymInt> CacheLength(const Arguments& a, const SymInt& past,
                                   const SymInt& length) {
  if (a.value(kTotal).IsKnown()) {
    ASSIGN_OR_RETURN(const SymInt total, a.KnownSize(kTotal));
    return Max(total, past);
  }
  const Tensor total = Cast(OneNumber(a, kTotal), DType::kInt64);
  RETURN_IF_ERROR(
      a.builder().Require(total <= SizeLike(total, past + length),
                          "total_sequence_length exceeds the tokens given"));
  return a.builder().Measure(total, past, past + length);
}

absl::StatusOr<Placement> Place(const Arguments& a, const Tensor& query) {
  const SymInt& batch = query.shape()[0];
  const SymInt& length = query.shape()[2];
  const Tensor count = SizeLike(query, length);
  const Tensor steps = Iota(a.builder(), {1, length}, 1);
  const Tensor is_prompt =
      Equal(Cast(OneNumber(a, kTotal), DType::kInt64), count);
  if (!a.Given("past_key")) {
    RETURN_IF_ERROR(a.builder().Require(
        is_prompt,
        "without a cache, total_sequence_length must be that of the "
        "queries"));
    return Placement{length, Expand(SizeLike(query, 0), {1, 1}), steps};
  }
  const Tensor past = a["past_key"];
  RETURN_IF_ERROR(past.status());
  if (past.rank() != 4) {
    return Invalid("a ", ops::Describe(past), " is no cache");
  }
  ASSIGN_OR_RETURN(const SymInt cache_length,
                   CacheLength(a, past.shape()[2], length));
  // It holds the position of each sequence's last token. A prompt starts at 0,
  // and may be padded on the right.
  const Tensor last = Cast(a["seqlens_k"], DType::kInt64);
  const Tensor lasts =
      a.Conform(Reshape(last, {Product(last.shape())}), 0, batch);
  const Tensor first = a.builder().Materialize(
      Where(is_prompt, 0, Reshape(lasts, {batch, 1}) + 1.0 - count));
  RETURN_IF_ERROR(a.builder().Require(
      (first >= 0) & (first <= SizeLike(first, past.shape()[2])) &
          (first + count <= SizeLike(first, cache_length)),
      "seqlens_k does not suit the cache and total_sequence_length"));
  return Placement{cache_length, first, first + steps};
}

// The cache `input` up to the new tokens, then those, and then zeros.
Tensor Updated(const Arguments& a, std::string_view input, const Tensor& fresh,
               const Placement& place) {
  RETURN_IF_ERROR(fresh.status());
  Tensor past = a.Conform(a[input], 0, fresh.shape()[0]);
  past = a.Conform(past, 2, a["past_key"].shape()[2]);
  past = a.Conform(past, 3, fresh.shape()[3]);
  RETURN_IF_ERROR(past.status());
  Shape shape = fresh.shape();
  shape[2] = past.shape()[2];
  RETURN_IF_ERROR(ops::RequireType(input, past, fresh.dtype(), shape));
  const Tensor grown =
      Pad(past, Shape(4, 0), {0, 0, place.cache_length - shape[2], 0},
          Literal::Int(past.dtype(), 0));
  RETURN_IF_ERROR(grown.status());
  const auto per_head = [](const Tensor& x) {
    return Unsqueeze(Unsqueeze(x, 1), -1);
  };
  const Tensor is_past =
      Iota(a.builder(), grown.shape(), 2) < per_head(place.first);
  return CallOne("scatter_elements",
                 {Where(is_past, grown, 0), fresh,
                  Expand(per_head(place.positions), fresh.shape())},
                 {{"axis", 2}});
}

// The input "attention_bias", which need not reach the unused end of a cache.
Tensor GivenBias(const Arguments& a, const Tensor& query, const SymInt& keys) {
  const Tensor bias = a["attention_bias"];
  RETURN_IF_ERROR(bias.status());
  if (bias.rank() != 4) return Invalid("its bias must have four axes");
  const Tensor rows = a.Aligned({query, bias}, /*last=*/1).back();
  return Pad(rows, Shape(4, 0), {0, 0, 0, keys - bias.shape()[3]},
             Literal::Int(bias.dtype(), 0));
}

Scoring ReadScoring(Arguments& a, const Tensor& query, const Placement& place) {
  Scoring scoring{.scale = ScaleUnlessZero(a), .cap = a.Real("softcap", 0)};
  const int64_t window = a.Int("local_window_size", -1);
  if (a.Given("attention_bias")) {
    scoring.bias = GivenBias(a, query, place.cache_length);
  }
  scoring.is_causal = !a.Given("past_key") && scoring.cap == 0;
  if (scoring.is_causal && window < 0) return scoring;
  const Tensor age = Unsqueeze(Unsqueeze(place.positions, 1), -1) -
                     Iota(a.builder(), {place.cache_length}, 0);
  Tensor is_seen = age >= 0;
  if (window >= 0) is_seen = is_seen & (age < SizeLike(age, window));
  scoring.bias =
      Where(is_seen, scoring.bias.value_or(ScalarLike(query, 0)), -kInfinity);
  return scoring;
}

Results GroupQueryAttention(Arguments& a) {
  RefuseVariants(a);
  if (a.Given("past_key") != a.Given("past_value")) {
    return Invalid("it needs both past keys and past values, or neither");
  }
  ASSIGN_OR_RETURN(const std::vector<Tensor> heads, ReadHeads(a));
  Tensor query = heads[0];
  Tensor key = heads[1];
  Tensor value = heads[2];
  ASSIGN_OR_RETURN(const Placement place, Place(a, query));
  const bool is_interleaved = a.Flag("rotary_interleaved");
  if (a.Flag("do_rotary")) {
    RETURN_IF_ERROR(RotatedFeatures(a).status());
    const Rotation rotation =
        RotationAt(a, a.Optional("position_ids").value_or(place.positions),
                   is_interleaved);
    query = Rotated(a, query, rotation);
    key = Rotated(a, key, rotation);
  }
  if (a.Given("past_key")) {
    key = Updated(a, "past_key", key, place);
    value = Updated(a, "past_value", value, place);
  }
  const Tensor y = Attend(a, query, key, value, ReadScoring(a, query, place));
  return std::vector{MergeHeads(y), key, value};
}

}  // namespace

std::vector<Lowering> GroupQueryAttentionLowerings() {
  return {
      {"com.microsoft.GroupQueryAttention", kAnyOpset,
       "query key? value? past_key? past_value? seqlens_k "
       "total_sequence_length cos_cache? sin_cache? position_ids? "
       "attention_bias? head_sink- k_scale- v_scale- q_norm_weight- "
       "k_norm_weight- query_seqlens-",
       GroupQueryAttention,
       "A smooth softmax, a quantized or sliding cache, `causal` = 0, and the "
       "output `output_qk`"},
  };
}

}  // namespace polyloom::onnx
