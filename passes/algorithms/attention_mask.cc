#include "passes/algorithms/attention_mask.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/ops/attention.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using ops::kHidden;

// Of rank 2 at least, and of size 1 along the axes that `mask` only repeats.
Tensor Additive(Builder& builder, View mask) {
  const Indices axes = AxesOf(mask.shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Symbol* axis = axes[i].AsSymbol();
    if (axis != nullptr && !Uses(mask.memlet, {*axis})) mask.shape[i] = 1;
  }
  Tensor values = builder.Read(mask);
  while (values.ok() && values.rank() < 2) values = Unsqueeze(values, 0);
  if (values.dtype() != DType::kBool) return values;
  const Tensor zero = builder.Fill({}, Literal::Float(DType::kFloat32, 0));
  return Where(values, zero, ScalarLike(zero, kHidden));
}

// The additive form of a mask that is known now.
absl::StatusOr<std::optional<Array>> Known(const Sdfg& sdfg, View mask) {
  const ContainerId id = mask.memlet.container;
  if (sdfg[id].role != Role::kConstant ||
      !FreeSymbols({LibraryNode{.outputs = {mask}}}).empty()) {
    return std::nullopt;
  }
  Sdfg probe;
  Builder builder(probe);
  mask.memlet.container = probe.AddConstant("mask", sdfg.ArrayOf(id));
  RETURN_IF_ERROR(builder.Output("bias", Additive(builder, mask)));
  ASSIGN_OR_RETURN(std::vector<Array> results, Interpret(probe, {}));
  return std::move(results.front());
}

std::optional<Array> KeyRanges(const Array& bias, int64_t block_queries) {
  const int64_t keys = bias.shape().back();
  const int64_t queries = bias.shape().end()[-2];
  const int64_t blocks = CeilQuotient(queries, block_queries);
  if (keys < 2 || queries < 2) return std::nullopt;
  std::vector<int64_t> ranges;
  for (int64_t i = 0; i < blocks; ++i) ranges.insert(ranges.end(), {keys, 0});
  const absl::Span<const float> values = bias.elements<float>();
  for (int64_t i = 0; i < bias.size(); ++i) {
    if (values[i] == kHidden) continue;
    int64_t* range = &ranges[i / keys % queries / block_queries * 2];
    range[0] = std::min(range[0], i % keys);
    range[1] = std::max(range[1], i % keys + 1);
  }
  for (int64_t i = 0; i < blocks; ++i) {
    if (ranges[2 * i + 1] - ranges[2 * i] < keys) {
      return Array::Of<int64_t>({blocks, 2}, ranges);
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<BlockedMask> BlockMask(Builder& builder, const View& mask,
                                      int64_t block_queries) {
  BlockedMask blocked;
  ASSIGN_OR_RETURN(const std::optional<Array> known,
                   Known(builder.sdfg(), mask));
  if (known) {
    if (std::ranges::count(known->elements<float>(), 0.0F) == known->size()) {
      return blocked;
    }
    if (std::optional<Array> ranges = KeyRanges(*known, block_queries)) {
      blocked.key_ranges =
          builder.Constant("key_ranges", *std::move(ranges)).AsView();
    }
  }
  const Tensor bias = Transpose(Additive(builder, mask), -1, -2);
  RETURN_IF_ERROR(bias.status());
  const SymInt queries = bias.shape().back();
  Shape whole_blocks = bias.shape();
  if (queries != 1) {
    whole_blocks.back() = CeilDiv(queries, block_queries) * block_queries;
  }
  const Tensor stored =
      builder.Materialize(builder.Compute(whole_blocks, [&](Indices i) {
        i.back() = Min(i.back(), queries - 1);
        return bias(i);
      }));
  RETURN_IF_ERROR(stored.status());
  blocked.bias = stored.AsView();
  return blocked;
}

}  // namespace polyloom
