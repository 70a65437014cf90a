// ONNX Runtime's layer norms, which first add up what they normalize.

#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

std::optional<Tensor> WideIfGiven(const Arguments& a, std::string_view input) {
  if (!a.Given(input)) return std::nullopt;
  return Wide(a[input]);
}

Tensor Add(const Arguments& a, const Tensor& x, const Tensor& y) {
  return Elementwise(ScalarOp::kAdd, a.Aligned({Wide(x), Wide(y)}));
}

// It is stored, since it may be a result too.
Tensor SkipSum(const Arguments& a) {
  return a.builder().Materialize(
      Biased(a, Add(a, a["input"], a["skip"]), WideIfGiven(a, "bias")));
}

Attributes OverFeatures(Arguments& a) {
  return {{"epsilon", a.Real("epsilon", 1e-12F)}, {"axis", -1}};
}

Results LayerNorm(Arguments& a, const Tensor& x) {
  return Call("layer_norm", {x, Wide(a["gamma"]), WideIfGiven(a, "beta")},
              OverFeatures(a));
}

Results SkipLayerNorm(Arguments& a) {
  const DType dtype = a.x().dtype();
  const Tensor sum = SkipSum(a);
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, LayerNorm(a, sum));
  return std::vector{Cast(results[0], dtype), results[1], results[2],
                     Cast(sum, dtype)};
}

Results SkipRmsNorm(Arguments& a) {
  const DType dtype = a.x().dtype();
  const Tensor sum = SkipSum(a);
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   Call("rms_norm", {sum, Wide(a["gamma"])}, OverFeatures(a)));
  // The mean that it subtracts.
  const Tensor mean = Expand(ScalarLike(sum, 0), results[1].shape());
  return std::vector{Cast(results[0], dtype), mean, results[1],
                     Cast(sum, dtype)};
}

absl::Status CheckTokens(const Arguments& a) {
  const Tensor ids = a.x();
  RETURN_IF_ERROR(ids.status());
  if (ids.rank() != 2) {
    return Invalid("a ", ops::Describe(ids), " is no batch of sequences");
  }
  if (a.Given("segment_ids") != a.Given("segment_embedding")) {
    return Invalid("it needs both segments and their table, or neither");
  }
  return absl::OkStatus();
}

// A row of `table` for each position of a sequence.
Tensor FirstRows(const Arguments& a, const Tensor& table) {
  RETURN_IF_ERROR(table.status());
  if (table.rank() != 2) return Invalid("its table of positions is no matrix");
  const SymInt length = a.x().shape()[1];
  RETURN_IF_ERROR(a.Require(LessEqual(length, table.shape()[0]),
                            "the input is longer than the table of positions"));
  return Slice(table, 0, 0, length);
}

// How many tokens of each sequence are no padding.
Tensor MaskIndex(const Arguments& a) {
  const Tensor ids = a.x();
  if (!a.Given("mask")) {
    return a.builder().Fill({ids.shape()[0]}, Literal::Int(DType::kInt32, 0));
  }
  const Tensor mask = a.Aligned({ids, a["mask"]}).back();
  return CallOne("sum", {Cast(Equal(mask, 1), DType::kInt32)},
                 {{"axes", Ints{1}}});
}

Results EmbedLayerNorm(Arguments& a) {
  a.Ignore("mask_index_type");  // It says whether the second result is used.
  RETURN_IF_ERROR(CheckTokens(a));
  const Tensor positions = a["position_embedding"];
  Tensor sum =
      Add(a, RowsAt(a["word_embedding"], a.x()),
          a.Given("position_ids") ? RowsAt(positions, a["position_ids"])
                                  : FirstRows(a, positions));
  if (a.Given("segment_ids")) {
    sum = Add(a, sum, RowsAt(a["segment_embedding"], a["segment_ids"]));
  }
  sum = a.builder().Materialize(sum);
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, LayerNorm(a, sum));
  const DType dtype = a["word_embedding"].dtype();
  return std::vector{Cast(results[0], dtype), MaskIndex(a), Cast(sum, dtype)};
}

// The tables stay narrow, since only the rows that it takes are dequantized.
Results QuantizedEmbedLayerNorm(Arguments& a) {
  RETURN_IF_ERROR(CheckTokens(a));
  const auto real = [&](std::string_view name, const Tensor& codes) {
    return ops::Dequantized(codes, OneNumber(a, absl::StrCat(name, "_scale")),
                            OneNumber(a, absl::StrCat(name, "_zero_point")));
  };
  Tensor sum = Add(
      a, real("word_embedding", RowsAt(a["word_embedding_quant"], a.x())),
      real("position_embedding", FirstRows(a, a["position_embedding_quant"])));
  if (a.Given("segment_ids")) {
    sum = Add(a, sum,
              real("segment_embedding",
                   RowsAt(a["segment_embedding"], a["segment_ids"])));
  }
  const Tensor y = CallOne(
      "layer_norm",
      {sum, real("gamma", a["gamma_quant"]), real("beta", a["beta_quant"])},
      OverFeatures(a));
  return std::vector{y, MaskIndex(a)};
}

}  // namespace

std::vector<Lowering> FusedNormalizationLowerings() {
  return {
      {"com.microsoft.SkipLayerNormalization", kAnyOpset,
       "input skip gamma beta? bias?", SkipLayerNorm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", kAnyOpset,
       "input skip gamma bias?", SkipRmsNorm},
      {"com.microsoft.EmbedLayerNormalization", kAnyOpset,
       "input_ids segment_ids? word_embedding position_embedding "
       "segment_embedding? gamma beta mask? position_ids?",
       EmbedLayerNorm},
      {"com.microsoft.QEmbedLayerNormalization", kAnyOpset,
       "input_ids segment_ids? word_embedding_quant position_embedding_quant "
       "segment_embedding? gamma_quant beta_quant mask? word_embedding_scale "
       "position_embedding_scale segment_embedding_scale? gamma_scale "
       "beta_scale word_embedding_zero_point position_embedding_zero_point "
       "segment_embedding_zero_point? gamma_zero_point beta_zero_point",
       QuantizedEmbedLayerNorm},
  };
}

}  // namespace polyloom::onnx
