#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_ATTENTION_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_ATTENTION_H_

// What the operators for attention share. Queries, keys and values have the
// axes [batch, heads, length, size].

#include <cstdint>
#include <optional>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"

namespace polyloom::onnx {

// From and to [batch, length, heads*size].
Tensor SplitHeads(const Tensor& x, int64_t heads);
Tensor MergeHeads(const Tensor& y);

// How the product of a query and a key becomes a score.
struct Scoring {
  std::optional<double> scale;  // By default 1 / sqrt(size).
  double cap = 0;               // Unless it is 0, tanh limits scores to it.
  std::optional<Tensor> bias;
  // Whether query i sees only the keys up to i. With a cap, and in stages, the
  // bias has to say that.
  bool is_causal = false;
};

// ONNX Runtime's attribute "scale", where 0 stands for the default.
std::optional<double> ScaleUnlessZero(Arguments& a);

// One library node, unless there is a cap.
Tensor Attend(const Arguments& a, const Tensor& query, const Tensor& key,
              const Tensor& value, const Scoring& scoring);
// The scores after the scale, the cap and the bias, the weights, and the
// result.
std::vector<Tensor> AttendInStages(const Arguments& a, const Tensor& query,
                                   const Tensor& key, const Tensor& value,
                                   const Scoring& scoring);

// A rotary embedding of positions, which turns the first `features` of a head.
struct Rotation {
  Tensor cos;  // [batch, length, features/2]
  Tensor sin;
  SymInt features;
  // Whether the two numbers of a pair are neighbours, or one in each half.
  bool is_interleaved = false;
};

// From the inputs "cos_cache" and "sin_cache", which have a row for each
// position.
absl::StatusOr<int64_t> RotatedFeatures(const Arguments& a);
Rotation RotationAt(const Arguments& a, const Tensor& positions,
                    bool is_interleaved);

Tensor Rotated(const Arguments& a, const Tensor& x, const Rotation& rotation);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_ATTENTION_H_
