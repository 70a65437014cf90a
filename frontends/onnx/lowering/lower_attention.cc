// Attention, and rotary embeddings of positions.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// [batch, heads, length, size], from that or [batch, length, heads*size].
Tensor ByHead(Arguments& a, std::string_view input, std::string_view count) {
  Tensor x = a[input];
  const int64_t heads = a.Int(count, 0);
  if (!x.ok() || x.rank() == 4) return x;
  if (x.rank() != 3 || heads < 1) {
    return Invalid("a ", ops::Describe(x), " does not have ", heads, " heads");
  }
  return Transpose(ops::SplitAxis(x, 2, heads), 1, 2);
}

// The inverse, for a result that has the rank of the first input.
Tensor AsGiven(const Arguments& a, const Tensor& y) {
  return a.x().rank() == 4 ? y : ops::MergeAxes(Transpose(y, 1, 2), 2);
}

// Gives each of `heads` its own copy of the head that it shares.
Tensor Repeated(const Tensor& shared, const SymInt& heads) {
  Shape shape = shared.shape();
  shape.insert(shape.begin() + 2, FloorDiv(heads, shape[1]));
  return ops::MergeAxes(Expand(Unsqueeze(shared, 2), shape), 1);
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
  if (is_whole) {
    Attributes attributes = {{"causal", node_is_causal ? 1 : 0}};
    if (a.Has("scale")) attributes.Set("scale", a.Real("scale"));
    const Tensor y = CallOne(
        "attention",
        {query, key, value, has_bias ? std::optional(bias) : std::nullopt},
        attributes);
    return std::vector{AsGiven(a, y), key, value};
  }

  const Tensor scale = a.Has("scale") ? ScalarLike(query, a.Real("scale"))
                                      : Rsqrt(Number(query, size[3]));
  const Tensor products =
      Matmul(a, query, Transpose(Repeated(key, size[1]), 2, 3)) * scale;
  const Tensor capped =
      cap == 0 ? products
               : Elementwise(ScalarOp::kTanh, {products / cap}) * cap;
  const Tensor weights =
      CallOne("safe_softmax", {capped + bias}, {{"axis", -1}});
  const std::vector stages = {products, capped, capped + bias, weights};
  if (shown < 0 || shown >= std::ssize(stages)) {
    return Invalid("there is no qk_matmul_output_mode ", shown);
  }
  return std::vector{AsGiven(a, Matmul(a, weights, Repeated(value, size[1]))),
                     key, value, stages[shown]};
}

Tensor RotaryEmbedding(Arguments& a) {
  const Tensor x = ByHead(a, "X", "num_heads");
  RETURN_IF_ERROR(x.status());
  const int64_t given = a.Int("rotary_embedding_dim", 0);
  const SymInt turned = given == 0 ? x.shape()[3] : given;
  const auto table = [&](std::string_view input) {
    Tensor rows = a[input];
    if (a.Given("position_ids") && rows.rank() > 0) {
      const Tensor positions =
          CheckedIndex(a["position_ids"], rows.shape()[0], Negative::kRefused);
      rows = CallOne("gather", {rows, positions}, {{"axis", 0}});
    }
    return a.Aligned({x, Unsqueeze(rows, 1)}, /*last=*/1).back();
  };
  const Tensor cos = table("cos_cache");
  const Tensor sin = table("sin_cache");
  // The axis along which the two numbers of each pair lie.
  const int axis = a.Flag("interleaved") ? 4 : 3;
  const Tensor pairs = ops::SplitAxis(Slice(x, 3, 0, turned), 3,
                                      axis == 3 ? 2 : FloorDiv(turned, 2));
  const Tensor first = Row(pairs, axis, 0);
  const Tensor second = Row(pairs, axis, 1);
  const Tensor rotated = ops::MergeAxes(
      Stack({cos * first - sin * second, sin * first + cos * second}, axis), 3);
  return AsGiven(a,
                 Concatenate({rotated, Slice(x, 3, turned, std::nullopt)}, 3));
}

}  // namespace

std::vector<Lowering> AttentionLowerings() {
  return {
      {"Attention", 23,
       "Q K V attn_mask? past_key? past_value? nonpad_kv_seqlen?", Attention},
      {"RotaryEmbedding", 23, "X cos_cache sin_cache position_ids?",
       RotaryEmbedding},
  };
}

}  // namespace polyloom::onnx
