// Attention, and rotary embeddings of positions.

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
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// [batch, heads, length, size], from that or [batch, length, heads*size].
Tensor ByHead(Arguments& a, std::string_view input, std::string_view count) {
  Tensor x = a[input];
  const int64_t heads = a.Int(count, 0);
  return x.rank() == 4 ? x : SplitHeads(x, heads);
}

// The inverse, for a result that has the rank of the first input.
Tensor AsGiven(const Arguments& a, const Tensor& y) {
  return a.x().rank() == 4 ? y : MergeHeads(y);
}

// How many keys a query sees on each side of its own position, if not all.
struct Window {
  std::optional<int64_t> before;
  std::optional<int64_t> after;
};

absl::StatusOr<Window> ReadWindow(Arguments& a) {
  const int64_t left = a.Int("left_window_size", -1);
  const int64_t right = a.Int("right_window_size", -1);
  if (left < -1 || right < -1) return Invalid("a window's size is below -1");
  Window window;
  if (left >= 0) window.before = left;
  if (right >= 0) window.after = right;
  if (a.Flag("is_causal")) window.after = 0;
  return window;
}

// The input "attn_mask" as numbers to add to scores like `none`.
Tensor AdditiveMask(const Arguments& a, const Tensor& none) {
  const Tensor mask = a["attn_mask"];
  Tensor bias = mask.dtype() == DType::kBool
                    ? Where(mask, ScalarLike(none, 0), -kInfinity)
                    : Cast(mask, none.dtype());
  // It hides the keys that it does not reach.
  if (a.opset() >= 24 && bias.rank() > 0) {
    Shape after(bias.rank(), 0);
    after.back() = none.shape().back() - bias.shape().back();
    RETURN_IF_ERROR(a.Require(LessEqual(0, after.back()),
                              "the mask is longer than the keys"));
    bias = Pad(bias, Shape(bias.rank(), 0), after,
               Literal::Float(bias.dtype(), -kInfinity));
  }
  return a.Aligned({none, bias}).back();
}

// What is added to the scores, which have the shape of `none`. The queries come
// after `past` keys, or are the last of those in a cache that are no padding.
Tensor Bias(const Arguments& a, const Tensor& none, const Window& window,
            const SymInt& past) {
  const Shape last = {none.shape()[2], none.shape()[3]};
  Tensor bias =
      a.Given("attn_mask") ? AdditiveMask(a, none) : ScalarLike(none, 0);
  const Tensor key = Iota(a.builder(), last, 1);
  Tensor first_query = SizeLike(none, past);
  if (a.Given("nonpad_kv_seqlen")) {
    const Tensor lengths = ops::AlongAxis(
        a.Conform(a["nonpad_kv_seqlen"], 0, none.shape()[0]), 0, 4);
    bias = Where(key < lengths, bias, -kInfinity);
    if (!a.Given("past_key")) first_query = lengths - SizeLike(none, last[0]);
  }
  const Tensor query = Iota(a.builder(), last, 0) + first_query;
  if (window.before) {
    bias =
        Where(query - key <= SizeLike(none, *window.before), bias, -kInfinity);
  }
  if (window.after) {
    bias =
        Where(key - query <= SizeLike(none, *window.after), bias, -kInfinity);
  }
  return bias;
}

Results Attention(Arguments& a) {
  a.Ignore("softmax_precision");
  const Tensor query = ByHead(a, "Q", "q_num_heads");
  Tensor key = ByHead(a, "K", "kv_num_heads");
  Tensor value = ByHead(a, "V", "kv_num_heads");
  RETURN_IF_ERROR(query.status());
  RETURN_IF_ERROR(key.status());
  const SymInt fresh = key.shape()[2];
  if (a.Given("past_key")) key = Join(a, {a["past_key"], key}, 2);
  if (a.Given("past_value")) value = Join(a, {a["past_value"], value}, 2);
  const Shape& size = query.shape();
  key = a.Conform(a.Conform(key, 0, size[0]), 3, size[3]);
  RETURN_IF_ERROR(key.status());
  const SymInt keys = key.shape()[2];
  value = a.Conform(a.Conform(value, 0, size[0]), 2, keys);
  RETURN_IF_ERROR(value.status());

  const double cap = a.Real("softcap", 0);
  const int64_t shown = a.Int("qk_matmul_output_mode", 0);
  ASSIGN_OR_RETURN(Window window, ReadWindow(a));
  const bool is_whole = cap == 0 && !a.Wants(3);
  const bool has_padding = a.Given("nonpad_kv_seqlen");
  // The node's own triangle starts at the first key.
  const bool node_is_causal =
      is_whole && window.after == 0 && keys == fresh && !has_padding;
  if (node_is_causal) window.after.reset();
  const bool has_bias =
      a.Given("attn_mask") || has_padding || window.before || window.after;
  const Tensor bias =
      Bias(a, Expand(ScalarLike(query, 0), {size[0], size[1], size[2], keys}),
           window, keys - fresh);
  Scoring scoring{.cap = cap, .is_causal = node_is_causal};
  if (a.Has("scale")) scoring.scale = a.Real("scale");
  if (has_bias) scoring.bias = bias;
  if (!a.Wants(3)) {
    return std::vector{AsGiven(a, Attend(a, query, key, value, scoring)), key,
                       value};
  }
  const std::vector<Tensor> stages =
      AttendInStages(a, query, key, value, scoring);
  if (shown < 0 || shown >= std::ssize(stages) - 1) {
    return Invalid("there is no qk_matmul_output_mode ", shown);
  }
  return std::vector{AsGiven(a, stages.back()), key, value, stages[shown]};
}

Tensor RotaryEmbedding(Arguments& a) {
  const Tensor x = ByHead(a, "X", "num_heads");
  RETURN_IF_ERROR(x.status());
  const int64_t given = a.Int("rotary_embedding_dim", 0);
  const auto table = [&](std::string_view input) {
    return a.Given("position_ids") ? RowsAt(a[input], a["position_ids"])
                                   : a[input];
  };
  const Rotation rotation = {.cos = table("cos_cache"),
                             .sin = table("sin_cache"),
                             .features = given == 0 ? x.shape()[3] : given,
                             .is_interleaved = a.Flag("interleaved")};
  return AsGiven(a, Rotated(a, x, rotation));
}

// ONNX Runtime's always has tables, and may be given just the first position.
Tensor RotaryEmbeddingFromTables(Arguments& a) {
  a.AllowOnly("is_packed_batching", 0);
  if (a.Real("scale", 1) != 1) return Unsupported("its scale must be 1");
  Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int64_t features, RotatedFeatures(a));
  const int64_t given = a.Int("rotary_embedding_dim", 0);
  if (given != 0 && given != features) {
    return Invalid("its tables turn ", features, " features, and not ", given);
  }
  int64_t heads = a.Int("num_heads", 0);
  if (x.rank() == 3 && heads == 0 && given == 0) {
    heads = FloorDiv(x.shape()[2], features).AsConstant().value_or(0);
  }
  if (x.rank() != 4) x = SplitHeads(x, heads);
  RETURN_IF_ERROR(x.status());
  Tensor positions = a["position_ids"];
  if (positions.rank() < 2) {
    positions =
        OneNumber(a, "position_ids") + Iota(a.builder(), {1, x.shape()[2]}, 1);
  }
  return AsGiven(
      a, Rotated(a, x, RotationAt(a, positions, a.Flag("interleaved"))));
}

}  // namespace

std::vector<Lowering> AttentionLowerings() {
  return {
      {"Attention", 23,
       "Q K V attn_mask? past_key? past_value? nonpad_kv_seqlen?", Attention},
      {"RotaryEmbedding", 23, "X cos_cache sin_cache position_ids?",
       RotaryEmbedding},
      {"com.microsoft.RotaryEmbedding", kAnyOpset,
       "input position_ids cos_cache sin_cache", RotaryEmbeddingFromTables,
       "Packed batches, and a scale"},
  };
}

}  // namespace polyloom::onnx
