// Attention, and the fused operators of nn.Transformer's fast path.

#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

absl::StatusOr<Attributes> AttentionOptions(const Arguments& a) {
  if (a.real("dropout_p") != 0) {
    return Unsupported("dropout in training mode is not supported");
  }
  Attributes attributes = {{"causal", int64_t{a.flag("is_causal")}}};
  if (a.has("scale")) attributes.Set("scale", a.real("scale"));
  return attributes;
}

// A mask of floats may be narrower than the query.
std::optional<Tensor> Mask(const Arguments& a) {
  std::optional<Tensor> mask =
      a.optional_tensor(a.has("attn_bias") ? "attn_bias" : "attn_mask");
  if (mask && IsFloat(mask->dtype())) {
    mask = Convert(*mask, a.tensor("query").dtype());
  }
  return mask;
}

// Tracing does not always relate the number of values to that of the keys.
Tensor ValuePerKey(const Arguments& a) {
  const Tensor key = a.tensor("key");
  Tensor value = a.tensor("value");
  if (key.rank() < 2 || value.rank() < 2) return value;
  Shape shape = value.shape();
  shape.end()[-2] = key.shape().end()[-2];
  return WithShape(value, shape);
}

// The sizes of the heads tell whether they are grouped, so the number of the
// query's must be plain to see as a multiple of the key's.
Tensor Grouped(const Arguments& a, const std::string& name, int axis = -3) {
  Tensor x = a.tensor(name);
  const Tensor key = a.tensor("key");
  if (!a.flag("enable_gqa") || x.rank() < 3 || key.rank() < 3) return x;
  Shape shape = x.shape();
  SymInt& heads = shape.end()[axis];
  const SymInt& groups = key.shape().end()[-3];
  if (groups.Bounds().min < 1 || Mod(heads, groups) == 0) return x;
  heads = groups * FloorDiv(heads, groups);
  return WithShape(x, shape);
}

Results Attention(const Arguments& a) {
  ASSIGN_OR_RETURN(const Attributes attributes, AttentionOptions(a));
  return Call("attention",
              {Grouped(a, "query"), a.tensor("key"), ValuePerKey(a), Mask(a)},
              attributes);
}

Results AttentionBackward(const Arguments& a) {
  ASSIGN_OR_RETURN(const Attributes attributes, AttentionOptions(a));
  return Call(
      "attention_gradient",
      {Grouped(a, "grad_out"), Grouped(a, "out"), Grouped(a, "logsumexp", -2),
       Grouped(a, "query"), a.tensor("key"), ValuePerKey(a), Mask(a)},
      attributes);
}

// The kernels that tracing on CUDA names. They differ in how they store the
// log-sum-exp, and have further results that only their own gradients need.
enum class CudaKernel : uint8_t { kFlash, kEfficient, kCudnn };

// They also differ in which corner of the scores a causal mask starts from.
absl::Status RequireOneDiagonal(const Arguments& a) {
  const Tensor query = a.tensor("query");
  const Tensor key = a.tensor("key");
  if (query.rank() != 4 || key.rank() != 4) {
    return Invalid("the query and the key must have four axes");
  }
  if (a.flag("is_causal") && query.shape()[2] != key.shape()[2]) {
    return Unsupported("a causal mask needs as many keys as queries");
  }
  return absl::OkStatus();
}

template <CudaKernel kKernel>
Results CudaAttention(const Arguments& a) {
  constexpr int64_t kQueriesOfBlock = 32;
  RETURN_IF_ERROR(RequireOneDiagonal(a));
  ASSIGN_OR_RETURN(std::vector<Tensor> results, Attention(a));
  Tensor& log_sum = results[1];
  if (kKernel == CudaKernel::kCudnn) log_sum = Unsqueeze(log_sum, 3);
  if (kKernel == CudaKernel::kEfficient) {
    const SymInt queries = log_sum.shape()[2];
    const SymInt stored =
        a.flag("compute_log_sumexp")
            ? CeilDiv(queries, kQueriesOfBlock) * kQueriesOfBlock
            : 0;
    log_sum = Pad(log_sum, {0, 0, 0}, {0, 0, stored - queries},
                  Identity(Combiner::kMin, log_sum.dtype()));
  }
  return results;
}

Results CudaAttentionBackward(const Arguments& a) {
  RETURN_IF_ERROR(RequireOneDiagonal(a));
  ASSIGN_OR_RETURN(const Attributes attributes, AttentionOptions(a));
  const Tensor query = Grouped(a, "query");
  const Tensor stored =
      Grouped(a, "logsumexp", 1 - a.tensor("logsumexp").rank());
  const Tensor log_sum =
      Slice(stored.rank() == 4 ? Squeeze(stored, {3}) : stored, 2, 0,
            query.shape()[2]);
  return Call("attention_gradient",
              {Grouped(a, a.has("grad_out") ? "grad_out" : "grad_out_"),
               Grouped(a, "out"), log_sum, query, a.tensor("key"),
               ValuePerKey(a), Mask(a)},
              attributes);
}

Tensor SafeSoftmax(const Arguments& a) {
  const Tensor x = ComputeAs(a.self(), a.dtype_or(a.self().dtype()));
  const Tensor y =
      CallOne("safe_softmax", {AtLeast1d(x)}, {{"axis", a.integer("dim")}});
  return Reshape(y, x.shape());
}

// The softmax of the scaled products, where what is not zero in the argument
// `mask` hides a key. Unlike in "attention", a query without keys gives NaN.
Tensor AttentionWeights(const Arguments& a, const Tensor& query,
                        const Tensor& key) {
  Tensor scores = CallOne("matmul", {query, Transpose(key, -1, -2)}) *
                  Rsqrt(CountLike(query, query.shape().back()));
  if (a.has("mask")) {
    Tensor hidden = Cast(a.tensor("mask"), DType::kBool);
    const bool is_padding = a.has("mask_type") && a.integer("mask_type") == 1;
    if (hidden.rank() != 4 && (hidden.rank() != 2 || !a.has("mask_type"))) {
      return Unsupported("the axes of the mask are not known");
    }
    if (is_padding && hidden.rank() == 2) {
      hidden = Unsqueeze(Unsqueeze(hidden, 1), 1);
    }
    scores = Where(hidden, -std::numeric_limits<double>::infinity(), scores);
  }
  return CallOne("softmax", {scores}, {{"axis", -1}});
}

// Takes a query, a key and a value of [batch, length, features]. Returns the
// result, and if asked to, the weights of each head.
Results AttendWithHeads(const Arguments& a, std::vector<Tensor> inputs,
                        int64_t heads, bool with_weights) {
  const Shape shape = inputs[0].shape();
  const SymInt features = a.size("embed_dim");
  for (int64_t i = 0; i < 3; ++i) {
    RETURN_IF_ERROR(inputs[i].status());
    if (inputs[i].rank() != 3) return Invalid("an input must have three axes");
    const auto part = [&](const std::string& name) {
      return Slice(a.tensor(name), 0, i * features, (i + 1) * features);
    };
    const Tensor projected =
        CallOne("linear", {inputs[i], part("qkv_weight"), part("qkv_bias")});
    inputs[i] =
        Transpose(Reshape(projected, {shape[0], inputs[i].shape()[1], heads,
                                      FloorDiv(features, heads)}),
                  1, 2);
    RETURN_IF_ERROR(inputs[i].status());
  }
  std::vector<Tensor> results;
  if (with_weights || a.has("mask")) {
    const Tensor weights = AttentionWeights(a, inputs[0], inputs[1]);
    results = {CallOne("matmul", {weights, inputs[2]}), weights};
  } else {
    results = {CallOne("attention", {inputs.begin(), inputs.end()})};
  }
  results[0] =
      CallOne("linear", {Reshape(Transpose(results[0], 1, 2), shape),
                         a.tensor("proj_weight"), a.tensor("proj_bias")});
  if (!with_weights) return std::vector{results[0]};
  return results;
}

Results MultiHeadAttention(const Arguments& a) {
  ASSIGN_OR_RETURN(
      std::vector<Tensor> results,
      AttendWithHeads(a,
                      {a.tensor("query"), a.tensor("key"), a.tensor("value")},
                      a.integer("num_head"), a.flag("need_weights")));
  if (a.flag("need_weights") && a.flag("average_attn_weights")) {
    results[1] = Squeeze(Mean(results[1], {1}), {1});
  }
  return results;
}

Tensor EncoderLayer(const Arguments& a) {
  const auto norm = [&](const Tensor& x, const std::string& number) {
    return CallOne(
        "layer_norm",
        {x, a.tensor("norm_weight_" + number), a.tensor("norm_bias_" + number)},
        {{"epsilon", a.real("eps")}, {"axis", -1}});
  };
  const auto linear = [&](const Tensor& x, const std::string& number) {
    return CallOne("linear", {x, a.tensor("ffn_weight_" + number),
                              a.tensor("ffn_bias_" + number)});
  };
  const auto attend = [&](const Tensor& x) -> Tensor {
    ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                     AttendWithHeads(a, {x, x, x}, a.integer("num_heads"),
                                     /*with_weights=*/false));
    return results[0];
  };
  const auto feed_forward = [&](const Tensor& x) {
    const Tensor y = linear(x, "1");
    return linear(
        a.flag("use_gelu")
            ? y * 0.5 *
                  (Elementwise(ScalarOp::kErf, {y / std::numbers::sqrt2}) + 1.0)
            : Maximum(y, ScalarLike(y, 0)),
        "2");
  };
  Tensor x = a.tensor("src");
  if (a.flag("norm_first")) {
    x = a.builder().Materialize(x + attend(norm(x, "1")));
    return x + feed_forward(norm(x, "2"));
  }
  x = norm(x + attend(x), "1");
  return norm(x + feed_forward(x), "2");
}

}  // namespace

std::vector<Lowering> AttentionLowerings() {
  return {
      {"scaled_dot_product_attention",
       "Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
       "float dropout_p=0.0, bool is_causal=False, float? scale=None, "
       "bool enable_gqa=False",
       Attention},
      {"_scaled_dot_product_flash_attention_for_cpu",
       "Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
       "float dropout_p=0.0, bool is_causal=False, float? scale=None, "
       "bool enable_gqa=True",
       Attention},
      {"_scaled_dot_product_flash_attention_for_cpu_backward",
       "Tensor grad_out, Tensor query, Tensor key, Tensor value, Tensor out, "
       "Tensor logsumexp, float dropout_p, bool is_causal, "
       "Tensor? attn_mask=None, float? scale=None, bool enable_gqa=True",
       AttentionBackward},
      {"_scaled_dot_product_flash_attention",
       "Tensor query, Tensor key, Tensor value, float dropout_p=0.0, "
       "bool is_causal=False, bool return_debug_mask=False, float? scale=None, "
       "bool enable_gqa=True",
       CudaAttention<CudaKernel::kFlash>},
      {"_scaled_dot_product_efficient_attention",
       "Tensor query, Tensor key, Tensor value, Tensor? attn_bias, "
       "bool compute_log_sumexp, float dropout_p=0.0, bool is_causal=False, "
       "float? scale=None, bool enable_gqa=True",
       CudaAttention<CudaKernel::kEfficient>},
      {"_scaled_dot_product_cudnn_attention",
       "Tensor query, Tensor key, Tensor value, Tensor? attn_bias, "
       "bool compute_log_sumexp, float dropout_p=0.0, bool is_causal=False, "
       "bool return_debug_mask=False, float? scale=None, bool enable_gqa=True",
       CudaAttention<CudaKernel::kCudnn>},
      {"_scaled_dot_product_flash_attention_backward "
       "_scaled_dot_product_cudnn_attention_backward",
       "Tensor grad_out, Tensor query, Tensor key, Tensor value, Tensor out, "
       "Tensor logsumexp, Tensor? attn_bias=None, Tensor? cum_seq_q, "
       "Tensor? cum_seq_k, SymInt max_q, SymInt max_k, float dropout_p, "
       "bool is_causal, Tensor? philox_seed, Tensor? philox_offset, "
       "float? scale=None, bool enable_gqa=True",
       CudaAttentionBackward},
      {"_scaled_dot_product_efficient_attention_backward",
       "Tensor grad_out_, Tensor query, Tensor key, Tensor value, "
       "Tensor? attn_bias, Tensor out, Tensor logsumexp, Tensor? philox_seed, "
       "Tensor? philox_offset, float dropout_p, bool[] grad_input_mask, "
       "bool is_causal=False, float? scale=None, bool enable_gqa=True",
       CudaAttentionBackward},
      {"_safe_softmax", "Tensor self, int dim, ScalarType? dtype=None",
       SafeSoftmax},
      {"_native_multi_head_attention",
       "Tensor query, Tensor key, Tensor value, int embed_dim, int num_head, "
       "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, "
       "Tensor proj_bias, Tensor? mask=None, bool need_weights=True, "
       "bool average_attn_weights=True, int? mask_type=None",
       MultiHeadAttention},
      {"_transformer_encoder_layer_fwd",
       "Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, "
       "Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, "
       "bool norm_first, float eps, Tensor norm_weight_1, Tensor norm_bias_1, "
       "Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, "
       "Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, "
       "Tensor? mask=None, int? mask_type=None",
       EncoderLayer},
  };
}

}  // namespace polyloom::torch
