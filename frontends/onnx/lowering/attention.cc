#include "frontends/onnx/lowering/attention.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "frontends/onnx/lowering/layers.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// Gives each of `heads` its own copy of the head that it shares.
Tensor Repeated(const Tensor& shared, const SymInt& heads) {
  RETURN_IF_ERROR(shared.status());
  Shape shape = shared.shape();
  shape.insert(shape.begin() + 2, FloorDiv(heads, shape[1]));
  return ops::MergeAxes(Expand(Unsqueeze(shared, 2), shape), 1);
}

}  // namespace

Tensor SplitHeads(const Tensor& x, int64_t heads) {
  RETURN_IF_ERROR(x.status());
  if (x.rank() != 3 || heads < 1 ||
      Mod(x.shape()[2], heads).AsConstant().value_or(0) != 0) {
    return Invalid("a ", ops::Describe(x), " does not have ", heads, " heads");
  }
  return Transpose(ops::SplitAxis(x, 2, heads), 1, 2);
}

Tensor MergeHeads(const Tensor& y) {
  return ops::MergeAxes(Transpose(y, 1, 2), 2);
}

std::optional<double> ScaleUnlessZero(Arguments& a) {
  const double scale = a.Real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

Tensor Attend(const Arguments& a, const Tensor& query, const Tensor& key,
              const Tensor& value, const Scoring& scoring) {
  RETURN_IF_ERROR(query.status());
  if (scoring.cap != 0) {
    return AttendInStages(a, query, key, value, scoring).back();
  }
  Attributes attributes = {{"causal", scoring.is_causal ? 1 : 0}};
  if (scoring.scale) attributes.Set("scale", *scoring.scale);
  return CallOne("attention", {query, key, value, scoring.bias}, attributes);
}

std::vector<Tensor> AttendInStages(const Arguments& a, const Tensor& query,
                                   const Tensor& key, const Tensor& value,
                                   const Scoring& scoring) {
  const SymInt& heads = query.shape()[1];
  const double cap = scoring.cap;
  const Tensor scale = scoring.scale ? ScalarLike(query, *scoring.scale)
                                     : Rsqrt(Number(query, query.shape()[3]));
  const Tensor products =
      Matmul(a, query, Transpose(Repeated(key, heads), 2, 3)) * scale;
  const Tensor capped =
      cap == 0 ? products
               : Elementwise(ScalarOp::kTanh, {products / cap}) * cap;
  const Tensor scores = scoring.bias ? capped + *scoring.bias : capped;
  const Tensor weights = CallOne("safe_softmax", {scores}, {{"axis", -1}});
  return {products, capped, scores, weights,
          Matmul(a, weights, Repeated(value, heads))};
}

absl::StatusOr<int64_t> RotatedFeatures(const Arguments& a) {
  if (!a.Given("cos_cache") || !a.Given("sin_cache")) {
    return Invalid("it needs the inputs 'cos_cache' and 'sin_cache'");
  }
  const Tensor cos = a["cos_cache"];
  RETURN_IF_ERROR(cos.status());
  const int64_t features =
      cos.rank() == 2 ? (cos.shape()[1] * 2).AsConstant().value_or(0) : 0;
  if (features > 0) return features;
  return Invalid("a ", ops::Describe(cos), " is no table of cosines");
}

Rotation RotationAt(const Arguments& a, const Tensor& positions,
                    bool is_interleaved) {
  const Tensor cos = RowsAt(a["cos_cache"], positions);
  return {.cos = cos,
          .sin = RowsAt(a["sin_cache"], positions),
          .features = cos.rank() == 0 ? 0 : cos.shape().back() * 2,
          .is_interleaved = is_interleaved};
}

Tensor Rotated(const Arguments& a, const Tensor& x, const Rotation& rotation) {
  RETURN_IF_ERROR(x.status());
  RETURN_IF_ERROR(rotation.cos.status());
  if (rotation.cos.rank() != 3) {
    return Invalid("it needs a position for each token of each sequence");
  }
  const SymInt& turned = rotation.features;
  RETURN_IF_ERROR(a.Require(LessEqual(turned, x.shape()[3]),
                            "it turns more features than a head has"));
  const auto for_all_heads = [&](const Tensor& rows) {
    return a.Aligned({x, Unsqueeze(rows, 1)}, /*last=*/1).back();
  };
  const Tensor cos = for_all_heads(rotation.cos);
  const Tensor sin = for_all_heads(rotation.sin);
  // The axis along which the two numbers of each pair lie.
  const int axis = rotation.is_interleaved ? 4 : 3;
  const Tensor pairs = ops::SplitAxis(Slice(x, 3, 0, turned), 3,
                                      axis == 3 ? 2 : FloorDiv(turned, 2));
  const Tensor first = Row(pairs, axis, 0);
  const Tensor second = Row(pairs, axis, 1);
  const Tensor rotated = ops::MergeAxes(
      Stack({cos * first - sin * second, sin * first + cos * second}, axis), 3);
  return Concatenate({rotated, Slice(x, 3, turned, std::nullopt)}, 3);
}

}  // namespace polyloom::onnx
